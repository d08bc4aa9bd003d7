#include "worker/operators/join/existence_join.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "worker/operators/join/join_rows.h"
#include "worker/operators/rows/net_changes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

// A left row is stored with 1 if its key had right rows when it was last looked at, or else 0. That,
// and not the count, says whether it is in the result, since the two can expire apart.
class ExistenceJoin final : public Operator {
 public:
  ExistenceJoin(const OperatorContext& context, JoinShape shape, JoinRows left, ValueState* counts)
      : shape_(std::move(shape)),
        left_(std::move(left)),
        counts_(*counts),
        matches_are_final_(!context.spec.inputs(kLeftSide).updating() && !context.spec.inputs(kRightSide).updating()),
        final_only_(context.spec.final_only()),
        emitter_(context),
        keys_(context.key_group_count),
        by_key_(context.key_group_count),
        flipped_(context.key_group_count) {}

  Status Process(int side, const Batch& input, Output& out) override {
    const Batch batch = side == kLeftSide ? NetChanges(input) : input;
    keys_.Encode(batch, shape_.keys(side));
    by_key_.Build(keys_);
    WEIR_RETURN_IF_ERROR(counts_.Find(by_key_.keys(), side == kLeftSide ? Access::kRead : Access::kWrite, handles_));
    return side == kLeftSide ? ProcessLeft(batch, out) : ProcessRight(batch, out);
  }

  Status Finish(Output& out) override {
    if (!final_only_) return OkStatus();
    WEIR_RETURN_IF_ERROR(
        left_.ForEachUnmatched([&](std::string_view row) { return emitter_.Add(out, Change::kInsert, row); }));
    return emitter_.Flush(out);
  }

 private:
  Status ProcessLeft(const Batch& batch, Output& out) {
    EncodeRows(batch.columns, batch.size, rows_);
    matched_.clear();
    for (const ValueState::Handle handle : handles_) matched_.push_back(handle.exists());
    WEIR_RETURN_IF_ERROR(left_.maps().Find(by_key_.keys(), HasRetractions(batch) ? Access::kWrite : Access::kAppend));
    shown_.clear();
    for (uint32_t row = 0; row < batch.size; ++row) {
      const uint32_t key = by_key_.key_of(row);
      std::optional<int64_t> matches = matched_[key] ? 1 : 0;
      if (!shape_.HasNullKey(kLeftSide, batch, row)) {
        if (IsRetraction(batch.change(row))) {
          WEIR_ASSIGN_OR_RETURN(matches, left_.Remove(key, rows_[row]));
        } else if (*matches == 0 || !matches_are_final_) {
          left_.Add(key, rows_, Rows(&row, 1), [&](uint32_t) { return *matches; });
        }
        if (final_only_) continue;
      }
      if (matches && shape_.ShowsAlone(kLeftSide, *matches)) shown_.push_back(row);
    }
    return out.Emit(shown_.size() == batch.size ? batch : batch.Take(shown_));
  }

  Status ProcessRight(const Batch& batch, Output& out) {
    flipped_.Clear();
    matched_.clear();
    for (size_t key = 0; key < by_key_.size(); ++key) {
      if (shape_.HasNullKey(kRightSide, batch, by_key_.rows(key)[0])) continue;
      const ValueState::Handle handle = handles_[key];
      const int64_t before = handle.exists() ? LoadOrdered(handle.value().data()) : 0;
      int64_t count = before;
      for (const uint32_t row : by_key_.rows(key)) {
        count = std::max<int64_t>(0, count + (IsRetraction(batch.change(row)) ? -1 : 1));
      }
      if (count > 0) {
        counts_.Put(handle, OrderedBytes(count));
      } else if (handle.exists()) {
        counts_.Erase(handle);
      }
      if ((count > 0) == (before > 0)) continue;
      flipped_.AddFrom(by_key_.keys(), key);
      matched_.push_back(count > 0);
    }

    WEIR_RETURN_IF_ERROR(left_.maps().Find(flipped_, Access::kRead));
    for (size_t key = 0; key < flipped_.size(); ++key)
      WEIR_RETURN_IF_ERROR(SetMatches(key, matched_[key] ? 1 : 0, out));
    return emitter_.Flush(out);
  }

  Status SetMatches(size_t key, int64_t matches, Output& out) {
    const Change change = shape_.ShowsAlone(kLeftSide, matches) ? Change::kInsert : Change::kDelete;
    FoundMaps& maps = left_.maps();
    for (auto item = maps[key].begin(); item != maps[key].end();) {
      const bool flips = LoadOrdered((*item)->value().data()) != matches;
      if (flips && !final_only_) WEIR_RETURN_IF_ERROR(emitter_.Add(out, change, JoinRows::RowOf(**item)));
      if (matches_are_final_) {
        item = maps.table().Erase(maps[key], item);
      } else {
        item = std::next(flips ? maps.table().Put(maps[key], (*item)->key(), OrderedBytes(matches)) : item);
      }
      WEIR_RETURN_IF_ERROR(maps.MakeRoom(key, item));
    }
    return OkStatus();
  }

  const JoinShape shape_;
  JoinRows left_;
  ValueState& counts_;
  // Nothing is retracted, so a left row that has a match need not be kept.
  const bool matches_are_final_;
  // An ANTI join's rows wait for the end of the input.
  const bool final_only_;
  RowEmitter emitter_;

  Keys keys_;
  RowsByKey by_key_;
  Keys flipped_;
  // Whether each key at hand has right rows.
  std::vector<bool> matched_;
  ByteRows rows_;
  std::vector<ValueState::Handle> handles_;
  std::vector<uint32_t> shown_;
};

}  // namespace

OperatorOr MakeExistenceJoin(OperatorContext& context, const JoinShape& shape) {
  WEIR_ASSIGN_OR_RETURN(JoinRows left, JoinRows::Make(context, kLeftSide, shape.key_type(), /*counts_matches=*/true));
  const StateLayout layout = {.key = {part::Keys(shape.key_type())}, .value = {part::Ordered("copies")}};
  WEIR_ASSIGN_OR_RETURN(ValueState* const counts, context.state.DeclareValues({"right-counts", shape.key_type(), layout,
                                                                               context.spec.state_ttl_ms()}));
  return std::make_unique<ExistenceJoin>(context, shape, std::move(left), counts);
}

}  // namespace weir
