// librdkafka uses C11's threads, which TSan does not intercept, so a thread of theirs crashes it. Programs that are
// built with TSan get these in their place. In glibc, C11's types are laid out as those of POSIX.
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <threads.h>

static int Outcome(int error) {
  if (error == 0) return thrd_success;
  return error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

int thrd_create(thrd_t* thread, thrd_start_t run, void* argument) {
  return Outcome(pthread_create(thread, NULL, (void* (*)(void*))(void (*)(void))run, argument));
}

int thrd_join(thrd_t thread, int* result) {
  void* returned = NULL;
  const int error = pthread_join(thread, &returned);
  if (result != NULL) *result = (int)(intptr_t)returned;
  return Outcome(error);
}

int thrd_detach(thrd_t thread) { return Outcome(pthread_detach(thread)); }
int mtx_lock(mtx_t* mutex) { return Outcome(pthread_mutex_lock((pthread_mutex_t*)mutex)); }
int mtx_unlock(mtx_t* mutex) { return Outcome(pthread_mutex_unlock((pthread_mutex_t*)mutex)); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy((pthread_mutex_t*)mutex); }

int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return Outcome(pthread_cond_wait((pthread_cond_t*)condition, (pthread_mutex_t*)mutex));
}

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const struct timespec* until) {
  return Outcome(pthread_cond_timedwait((pthread_cond_t*)condition, (pthread_mutex_t*)mutex, until));
}
