// Sorted rows in state, read in columns a block at a time.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/operators/over/over_functions.h"
#include "worker/operators/rows/sorted_rows.h"

namespace weir {

inline std::string_view SortKeyIn(std::string_view item_key) {
  return WithoutSuffix(item_key, 2 * OrderedBytes::kSize);
}

// The keys from the first on, and below the second.
struct ItemRange {
  bool Contains(std::string_view key) const { return key >= from && (!until || key < *until); }

  std::string from;
  std::optional<std::string> until;
};

// Some consecutive items of one map. Their keys are those of SortedRowKeys, and their values begin with a row.
struct ItemStretch {
  KeyGroup group = 0;
  std::string key;
  ItemRange items;
  // Those whose results are wanted. The others are there for their frames, LAG and LEAD.
  ItemRange wanted;
  // Unless empty: the RankCounts of the partition's rows before the wanted ones, and the encoded state of their folds.
  std::string summary;
};

// The rows of all stretches are numbered from 0, and so are their partitions and groups of peers, though with gaps.
struct RowBlock {
  int64_t end() const { return first + static_cast<int64_t>(rows.size); }

  int64_t first = 0;
  // See CarriedFolds.
  int64_t first_sequence = 0;
  Batch rows;
  // The rest have an entry for each row.
  ByteRows keys;
  std::vector<uint32_t> stretches;
  std::vector<int64_t> partitions;
  std::vector<int64_t> peer_groups;
  // Only if the frame has a distance.
  std::vector<Int128> positions;
  // Only if each stretch is of one partition.
  ByteRows values;
};
using RowBlockPtr = std::shared_ptr<const RowBlock>;

// Keeps where each block ends, and the few that were used last. Any other is read again when it is asked for.
class SortedBlocks {
 public:
  enum class Maps : uint8_t {
    kOfOnePartition,
    // Each sort key begins with its partition's key, as PutSized writes it.
    kOfManyPartitions,
  };

  // The beginning of such a key.
  static std::string_view PartitionOf(std::string_view item_key) {
    return item_key.substr(0, sizeof(uint32_t) + Load<uint32_t>(item_key.data()));
  }

  // All must outlive it. Meanwhile no item of the stretches may be added or erased.
  SortedBlocks(OperatorContext& context, const OverFunctions& functions, MapState& table, Maps maps,
               std::span<const ItemStretch> stretches);

  // The block that holds the row, or null past the last. Calls Maintain.
  StatusOr<RowBlockPtr> At(int64_t row);
  // Visits the rows from `first` up to `end`, which exist, as ranges of blocks.
  Status ForEachPart(int64_t first, int64_t end, absl::FunctionRef<Status(const RowBlock&, Range)> visit);

  // Whether At has failed because rows that it had read before have expired since.
  bool has_lost_rows() const { return has_lost_rows_; }

 private:
  // The last row of a block.
  struct End {
    int64_t row = -1;
    uint32_t stretch = 0;
    std::string key;
    int64_t partition = 0;
    int64_t peer_group = 0;
    // Of its block.
    int64_t first_sequence = 0;
  };

  // Adds the block at this index of `ends_`, or the next new one, to the front of `recent_`.
  Status Read(size_t index);
  Status ReadItems(const End& after, size_t most_rows, bool is_new, RowBlock& block);
  void NumberRows(const End& after, RowBlock& block) const;

  OperatorContext& context_;
  const OverFunctions& functions_;
  MapState& table_;
  const Maps maps_;
  const std::span<const ItemStretch> stretches_;
  // The first stands before all rows.
  std::vector<End> ends_ = {End()};
  bool has_read_all_ = false;
  bool has_lost_rows_ = false;
  std::list<RowBlockPtr> recent_;
  std::vector<std::string_view> views_;
};

}  // namespace weir
