// The standard mutex and lock, in a form whose use Clang checks. Mark what a mutex guards with ABSL_GUARDED_BY, and a
// function or a predicate that runs under it with ABSL_EXCLUSIVE_LOCKS_REQUIRED. Abseil's own mutex does not serve, as
// ThreadSanitizer cannot see into the system's build of it.
#pragma once

#include <absl/base/thread_annotations.h>

#include <mutex>

namespace weir {

class ABSL_LOCKABLE Mutex : public std::mutex {
 public:
  // Tells Clang of a lock that it cannot follow, such as one that an object holds.
  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}
};

// Condition variables take it as they take its base.
class ABSL_SCOPED_LOCKABLE MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : unique_lock(mutex) {}
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock(); }
  void Unlock() ABSL_UNLOCK_FUNCTION() { unlock(); }
};

}  // namespace weir
