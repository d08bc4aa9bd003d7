#include "worker/operators/over/sorted_blocks.h"

#include <algorithm>

#include "common/base/cancel.h"

namespace weir {
namespace {

constexpr size_t kBlockBytes = size_t{512} << 10;
// Enough for the current row, both ends of its frame, LAG and LEAD, and the neighbours of some.
constexpr size_t kRecentBlocks = 8;

}  // namespace

SortedBlocks::SortedBlocks(OperatorContext& context, const OverFunctions& functions, MapState& table, Maps maps,
                           std::span<const ItemStretch> stretches)
    : context_(context), functions_(functions), table_(table), maps_(maps), stretches_(stretches) {}

StatusOr<RowBlockPtr> SortedBlocks::At(int64_t row) {
  while (row > ends_.back().row) {
    if (has_read_all_) return RowBlockPtr();
    WEIR_RETURN_IF_ERROR(Read(ends_.size()));
  }
  const auto found = std::ranges::find_if(
      recent_, [&](const RowBlockPtr& block) { return row >= block->first && row < block->end(); });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    WEIR_RETURN_IF_ERROR(Read(std::ranges::lower_bound(ends_, row, {}, &End::row) - ends_.begin()));
  }
  return recent_.front();
}

Status SortedBlocks::ForEachPart(int64_t first, int64_t end, absl::FunctionRef<Status(const RowBlock&, Range)> visit) {
  while (first < end) {
    WEIR_ASSIGN_OR_RETURN(const RowBlockPtr block, At(first));
    WEIR_RETURN_IF_ERROR(visit(*block, RangeBetween(first - block->first, std::min(end, block->end()) - block->first)));
    first = block->end();
  }
  return OkStatus();
}

Status SortedBlocks::Read(size_t index) {
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  if (ends_.size() > 1) WEIR_RETURN_IF_ERROR(context_.state.Maintain());
  const bool is_new = index == ends_.size();
  const End& after = ends_[index - 1];
  const auto block = std::make_shared<RowBlock>();
  block->first = after.row + 1;
  WEIR_RETURN_IF_ERROR(ReadItems(after, is_new ? context_.batch_rows : ends_[index].row - after.row, is_new, *block));
  WEIR_RETURN_IF_ERROR(context_.state.status());
  const size_t size = views_.size();
  if (!is_new &&
      (block->first + std::ssize(views_) != ends_[index].row + 1 || block->keys[size - 1] != ends_[index].key)) {
    has_lost_rows_ = true;
    return absl::AbortedError("rows expired while their results were computed");
  }
  if (size == 0) return OkStatus();
  block->rows = DecodeBatch(context_.input_types[0], views_);
  if (functions_.has_distance()) block->positions = functions_.PositionsOf(block->rows);
  NumberRows(after, *block);
  if (is_new) {
    ends_.push_back({block->end() - 1, block->stretches.back(), std::string(block->keys[size - 1]),
                     block->partitions.back(), block->peer_groups.back(), context_.state.NextSequence(size)});
  }
  block->first_sequence = ends_[index].first_sequence;
  recent_.push_front(block);
  if (recent_.size() > kRecentBlocks) recent_.pop_back();
  return OkStatus();
}

Status SortedBlocks::ReadItems(const End& after, size_t most_rows, bool is_new, RowBlock& block) {
  views_.clear();
  size_t bytes = 0;
  Keys keys(context_.key_group_count);
  std::vector<StateMap*> maps;
  // A stretch may fill the block, or have one row. So they are looked up in ever greater numbers.
  for (size_t next = after.stretch, count = 1; next < stretches_.size(); count *= 2) {
    keys.Clear();
    for (const ItemStretch& stretch : stretches_.subspan(next, std::min(count, stretches_.size() - next)))
      keys.Add(stretch.group, stretch.key);
    WEIR_RETURN_IF_ERROR(table_.Find(keys, count == 1 ? Access::kAppend : Access::kRead, maps));
    for (StateMap* map : maps) {
      const ItemRange& range = stretches_[next].items;
      auto item = next == after.stretch && after.row >= 0 ? map->UpperBound(after.key) : map->LowerBound(range.from);
      for (; item != map->end() && (!range.until || (*item)->key() < *range.until); ++item) {
        // So that it is still there when the block is read again.
        if (is_new) table_.Renew(item);
        views_.push_back((*item)->value());
        block.keys.Add((*item)->key());
        if (maps_ == Maps::kOfOnePartition) block.values.Add((*item)->value());
        block.stretches.push_back(next);
        bytes += (*item)->key().size() + (*item)->value().size();
        if (views_.size() == most_rows || (is_new && bytes >= kBlockBytes)) return OkStatus();
      }
      ++next;
    }
  }
  has_read_all_ = has_read_all_ || is_new;
  return OkStatus();
}

void SortedBlocks::NumberRows(const End& after, RowBlock& block) const {
  block.partitions.resize(block.rows.size);
  block.peer_groups.resize(block.rows.size);
  int64_t partition = after.partition;
  int64_t peer_group = after.peer_group;
  uint32_t stretch = after.stretch;
  std::string_view previous = after.row < 0 ? "" : SortKeyIn(after.key);
  for (size_t row = 0; row < block.rows.size; ++row) {
    const std::string_view key = SortKeyIn(block.keys[row]);
    const bool begins_partition = block.stretches[row] != stretch ||
                                  (maps_ == Maps::kOfManyPartitions && !previous.starts_with(PartitionOf(key)));
    block.partitions[row] = partition += begins_partition ? 1 : 0;
    block.peer_groups[row] = peer_group += begins_partition || !SameBytes(key, previous) ? 1 : 0;
    stretch = block.stretches[row];
    previous = key;
  }
}

}  // namespace weir
