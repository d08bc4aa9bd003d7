// The right side of a lookup join whose connector is asked for each key.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "common/connector/key_lookup.h"
#include "worker/operators/join/join_shape.h"
#include "worker/operators/join/lookup_cache.h"
#include "worker/state/keys.h"

namespace weir {

class KeyedTable {
 public:
  // `context` must outlive it.
  explicit KeyedTable(OperatorContext& context) : context_(context), distinct_(context.key_group_count) {}

  // Gives the type of the right side.
  StatusOr<Type> Compile();
  // `shape` must outlive this.
  Status Connect(const JoinShape& shape);

  // Replaces `packs` with the packed rows for each row of `left`, whose keys are `keys`. They last until the next call.
  Status Find(const Batch& left, const Keys& keys, std::vector<std::string_view>& packs);
  // Of the last Find, with each key counted once.
  size_t FoundBytes() const;
  // Makes the cache give back what has expired, and the memory that others need. It ends the packs.
  void TrimCache();

 private:
  // Asks for the `missing_` keys, and leaves there those that have no rows.
  Status Fetch(const Batch& left);

  OperatorContext& context_;
  const JoinShape* shape_ = nullptr;
  std::unique_ptr<Source> source_;
  Type read_type_;
  std::unique_ptr<Evaluator> project_;
  std::unique_ptr<KeyReader> reader_;
  std::optional<LookupCache> cache_;

  DistinctKeys distinct_;
  // By the number of a distinct key.
  std::vector<std::string_view> packs_;
  std::vector<uint32_t> missing_;
  Arena fetched_;
  ByteRows rows_;
  Buffer pack_;
};

}  // namespace weir
