#include "common/storage/aws/credential_cache.h"

#include <algorithm>
#include <chrono>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/storage/aws/credential_services.h"

namespace weir {
namespace {

// Keys are renewed this long before they expire, or else halfway there.
constexpr Millis kRenewAhead = 15 * Millis{60'000};
constexpr Millis kLongestPauseAfterFailure = 30'000;
// A service in trouble may hand out expired keys, which S3 then still takes.
constexpr Millis kPauseAfterExpiredKeys = 1'000;

}  // namespace

bool CredentialCache::HasUsableKeys(const CredentialSource& source) const {
  return keys_ && source == source_ && WallMillis() < std::max(keys_->expires, renew_at_);
}

StatusOr<AwsKeys> CredentialCache::Get(const CredentialSource& source) {
  if (const auto* fixed = std::get_if<AwsKeys>(&source.first); fixed != nullptr && source.roles.empty()) return *fixed;
  MutexLock lock(mutex_);
  while (renewing_ && !HasUsableKeys(source)) {
    renewed_.wait_for(lock, std::chrono::milliseconds(100));
    WEIR_RETURN_IF_ERROR(CheckCancelled());
  }
  if (HasUsableKeys(source) && (renewing_ || WallMillis() < renew_at_)) return *keys_;

  renewing_ = true;
  lock.Unlock();
  StatusOr<AwsKeys> fetched = FetchKeys(source, http_);
  lock.Lock();
  renewing_ = false;
  renewed_.notify_all();
  const Millis now = WallMillis();
  if (fetched.ok()) {
    source_ = source;
    keys_ = *fetched;
    const Millis left = SaturatingAdd(keys_->expires, -now);
    renew_at_ = left > 0 ? keys_->expires - std::min(left / 2, kRenewAhead) : now + kPauseAfterExpiredKeys;
    return fetched;
  }
  if (!HasUsableKeys(source)) return fetched;
  LogWarning("{}; the earlier keys serve until they expire", Message(fetched.status()));
  renew_at_ = now + std::min((keys_->expires - now) / 2, kLongestPauseAfterFailure);
  return *keys_;
}

void CredentialCache::Discard(const AwsKeys& keys) {
  const MutexLock lock(mutex_);
  if (keys_ == keys) keys_.reset();
}

}  // namespace weir
