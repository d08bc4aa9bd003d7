// A version is immutable, so subtasks probe it without a lock. It is cut into shards, and shares with the
// version before it those that did not change.
#include <absl/container/flat_hash_map.h>

#include <array>

#include "common/base/mutex.h"
#include "worker/operators/join/lookup_table.h"
#include "worker/operators/rows/packed_rows.h"

namespace weir {
namespace {

constexpr size_t kShards = 512;

struct Shard {
  Arena bytes;
  absl::flat_hash_map<std::string_view, std::string_view> packs;
};
using Version = std::array<std::shared_ptr<const Shard>, kShards>;

// `changes` are (change, packed key, packed row).
std::shared_ptr<const Shard> Changed(const Shard* old, std::string_view changes, bool unique) {
  absl::flat_hash_map<std::string_view, Buffer> touched;
  while (!changes.empty()) {
    const auto change = static_cast<Change>(changes[0]);
    changes.remove_prefix(1);
    const auto [entry, is_new] = touched.try_emplace(TakePackedRow(changes));
    if (is_new && old != nullptr && old->packs.contains(entry->first))
      entry->second.Append(old->packs.at(entry->first));
    ApplyToPack(change, TakePackedRow(changes), unique, entry->second);
  }
  auto shard = std::make_shared<Shard>();
  const auto keep = [&](std::string_view key, std::string_view pack) {
    if (!pack.empty()) shard->packs.try_emplace(shard->bytes.Copy(key), shard->bytes.Copy(pack));
  };
  for (const auto& [key, pack] : touched) keep(key, pack.view());
  if (old == nullptr) return shard;
  for (const auto& [key, pack] : old->packs) {
    if (!touched.contains(key)) keep(key, pack);
  }
  return shard;
}

// All subtasks get the same changes in the same order. Whichever gets one first takes it in for all.
struct WorkerCopy {
  Mutex mutex;
  // How many changes have been taken in, and how many of them `latest` holds.
  uint64_t received ABSL_GUARDED_BY(mutex) = 0;
  uint64_t applied ABSL_GUARDED_BY(mutex) = 0;
  std::array<Buffer, kShards> waiting ABSL_GUARDED_BY(mutex);
  std::shared_ptr<const Version> latest ABSL_GUARDED_BY(mutex) = std::make_shared<Version>();
};

class BroadcastTable final : public LookupTable {
 public:
  BroadcastTable(const OperatorContext& context, const JoinShape& shape)
      : shape_(shape),
        unique_(context.spec.lookup_join().unique_keys()),
        copy_(context.shared->Get<WorkerCopy>()),
        keys_(context.key_group_count) {}

  Status Add(const Batch& changes) override {
    const uint64_t first = std::exchange(received_, received_ + changes.size);
    const MutexLock lock(copy_.mutex);
    if (copy_.received >= received_) return OkStatus();
    keys_.Encode(changes, shape_.keys(kRightSide));
    EncodeRows(changes.columns, changes.size, rows_);
    for (size_t row = std::exchange(copy_.received, received_) - first; row < changes.size; ++row) {
      if (shape_.HasNullKey(kRightSide, changes, row)) continue;
      Buffer& waiting = copy_.waiting[keys_.hash(row) % kShards];
      *waiting.Extend(1) = static_cast<char>(changes.change(row));
      PackRow(keys_[row], waiting);
      PackRow(rows_[row], waiting);
    }
    return OkStatus();
  }

  Status EndVersion() override {
    const MutexLock lock(copy_.mutex);
    if (copy_.applied < received_) {
      auto next = std::make_shared<Version>(*copy_.latest);
      for (size_t i = 0; i < kShards; ++i) {
        const Buffer changes = std::exchange(copy_.waiting[i], {});
        if (changes.size() > 0) (*next)[i] = Changed((*next)[i].get(), changes.view(), unique_);
      }
      copy_.latest = std::move(next);
      copy_.applied = received_;
    }
    version_ = copy_.latest;
    return OkStatus();
  }

  Status Find(const Keys& keys, std::vector<std::string_view>& packs) override {
    packs.assign(keys.size(), {});
    for (size_t i = 0; i < keys.size(); ++i) {
      const Shard* shard = (*version_)[keys.hash(i) % kShards].get();
      if (shard == nullptr) continue;
      if (const auto found = shard->packs.find(keys[i]); found != shard->packs.end()) packs[i] = found->second;
    }
    return OkStatus();
  }

 private:
  const JoinShape& shape_;
  const bool unique_;
  WorkerCopy& copy_;
  uint64_t received_ = 0;
  std::shared_ptr<const Version> version_;
  Keys keys_;
  ByteRows rows_;
};

}  // namespace

std::unique_ptr<LookupTable> MakeBroadcastTable(OperatorContext& context, const JoinShape& shape) {
  return std::make_unique<BroadcastTable>(context, shape);
}

}  // namespace weir
