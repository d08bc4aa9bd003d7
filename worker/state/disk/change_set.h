#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "worker/state/disk/disk_format.h"
#include "worker/state/disk/keyed_records.h"

namespace weir {

// Changed entries of one table on their way to disk. One thread fills it, and then another may write it.
class ChangeSet {
 public:
  enum class Values : uint8_t {
    kCopied,
    // All but short ones stay in their table, which must keep them as they are until this is written.
    kBorrowed,
  };

  explicit ChangeSet(Values values) : values_(values) {}

  void Reserve(size_t count) { records_.Reserve(count); }
  // The key is made of all the parts. A value wins over a deletion of the same key. For `hides`, see DiskEntry.
  void Put(std::initializer_list<std::string_view> key, StoredValue value, bool hides);
  void Delete(std::initializer_list<std::string_view> key);
  // Deletes all that was written earlier and sorts before this key, at no cost for each entry.
  void DeleteBefore(std::string_view key) { deleted_before_ = key; }
  // Whether Put keeps a view of this value rather than a copy.
  bool Borrows(std::string_view value) const { return values_ == Values::kBorrowed && value.size() > kLongestCopy; }

  size_t size() const { return records_.all().size(); }
  bool deletes() const { return has_deletions_ || !deleted_before_.empty(); }
  const std::string& deleted_before() const { return deleted_before_; }
  size_t allocated_bytes() const { return records_.allocated_bytes(); }

  // Visits the changes in order of key, one for each, until that fails or the thread is cancelled.
  Status ForEachInOrder(absl::FunctionRef<Status(const DiskEntry&)> visit);

 private:
  static constexpr size_t kLongestCopy = 48;

  const Values values_;
  // A payload is the flags, the value's size, the expiry if there is one, and the value or its address.
  KeyedRecords records_;
  bool has_deletions_ = false;
  std::string deleted_before_;
};

}  // namespace weir
