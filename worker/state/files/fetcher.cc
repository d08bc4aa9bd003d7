#include "worker/state/files/fetcher.h"

#include <algorithm>
#include <numeric>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/base/strings.h"
#include "common/checkpoint/state_bytes.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/files/state_transfers.h"

namespace weir {
namespace {

// Checking a file on the worker's disk is at least so many times as quick as fetching it.
constexpr uint64_t kLocalSpeedUp = 4;
constexpr Millis kRetryPause = 1000;

}  // namespace

StatusOr<std::vector<std::shared_ptr<StateFile>>> Fetcher::Inherit(std::span<const v1::StateFile* const> stored) {
  // The newest come first: every lookup passes through them, and a loss of power is likeliest to have spoilt their
  // copies.
  std::vector<size_t> order(stored.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return std::pair(StoredFor(*stored[i]), i); });
  const FileCache::Files cached = FileCache(config_.cache_dir, config_.subtask).List();
  std::vector<std::shared_ptr<StateFile>> files(stored.size());
  Files unchecked;
  for (const size_t i : order) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_ASSIGN_OR_RETURN(files[i], Open(*stored[i], cached, unchecked));
  }

  Files now;
  Files later;
  for (std::shared_ptr<InheritedFile>& file : unchecked) (ClaimTimeUpFront(*file) ? now : later).push_back(file);
  WorkPool& pool =
      config_.fetching == Fetching::kInBackground ? config_.transfers->requests : config_.transfers->fetches;
  const Status checked = pool.ForEach(now.size(), [&](size_t i) { return now[i]->Complete(); });
  WEIR_RETURN_IF_ERROR(absl::IsNotFound(checked) ? DataLoss("{}", Message(checked)) : checked);
  if (!later.empty()) CompleteInBackground(later);
  return files;
}

StatusOr<std::shared_ptr<InheritedFile>> Fetcher::Open(const v1::StateFile& stored, const FileCache::Files& cached,
                                                       Files& unchecked) const {
  const std::string& name = stored.stored_name();
  if (!IsPlainName(name)) return DataLoss("the checkpoint names a state file {}", Quoted(name));
  StateTransfers& transfers = *config_.transfers;
  const MutexLock lock(transfers.mutex);
  std::weak_ptr<InheritedFile>& shared = transfers.inherited[name];
  if (std::shared_ptr<InheritedFile> file = shared.lock()) return file;
  const auto copy = cached.find(name);
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<InheritedFile> file,
                        InheritedFile::Open(stored, copy != cached.end() ? copy->second : "", config_));
  shared = file;
  unchecked.push_back(file);
  return file;
}

bool Fetcher::ClaimTimeUpFront(const InheritedFile& file) const {
  if (config_.fetching != Fetching::kInBackground) return true;
  if (config_.fetch_delay > 0) return false;
  const uint64_t cost = file.size() / (file.is_local() ? kLocalSpeedUp : 1);
  StateTransfers& transfers = *config_.transfers;
  const MutexLock lock(transfers.mutex);
  if (cost > transfers.up_front_bytes) return false;
  transfers.up_front_bytes -= cost;
  return true;
}

void Fetcher::CompleteInBackground(const Files& files) {
  uint64_t bytes = 0;
  for (const std::shared_ptr<InheritedFile>& file : files) bytes += file->size();
  LogInfo("fetching {} state file(s), of {} bytes, in the background", files.size(), bytes);
  incomplete_ = files.size();
  for (const std::shared_ptr<InheritedFile>& file : files) {
    work_.Post(config_.transfers->fetches, [this, file = std::weak_ptr(file)] {
      Complete(file);
      if (--incomplete_ == 0 && !IsCancelled())
        LogInfo("the subtask in '{}' has fetched its state", config_.instance_dir);
    });
  }
}

// A file that is missing may just be needed no more, so that is left to the next read or checkpoint that wants it.
void Fetcher::Complete(const std::weak_ptr<InheritedFile>& file) const {
  bool has_warned = false;
  for (Millis pause = config_.fetch_delay; Pause(pause).ok(); pause = kRetryPause) {
    std::shared_ptr<InheritedFile> held = file.lock();
    if (held == nullptr) return;
    const Status completed = held->Complete();
    held.reset();
    if (completed.ok() || absl::IsNotFound(completed) || IsCancelled() || file.expired()) return;
    if (absl::IsDataLoss(completed)) return config_.fail(completed);
    if (!std::exchange(has_warned, true)) LogWarning("{}; trying again", Message(completed));
  }
}

}  // namespace weir
