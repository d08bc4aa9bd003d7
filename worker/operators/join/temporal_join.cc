// Left rows wait for the watermark, and then meet the right side's version at their time. Of the
// versions behind the watermark, only each key's latest is kept.
#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "worker/operators/join/met_rows.h"
#include "worker/operators/join/pair_joiner.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/change_times.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/pending_rows.h"

namespace weir {
namespace {

struct TemporalTables {
  // key -> time -> the row, or nothing from a delete on. A version always has a column: its time.
  MapState* versions = nullptr;
  // One at each version's time, when those before it can go.
  TimerState* timers = nullptr;
};

class TemporalJoin final : public Operator {
 public:
  TemporalJoin(OperatorContext& context, PairJoiner joiner, PendingRows pending, TemporalTables tables,
               std::optional<MetRows> met)
      : context_(context),
        spec_(context.spec.temporal_join()),
        joiner_(std::move(joiner)),
        pending_(std::move(pending)),
        tables_(tables),
        maps_(context.state, *tables.versions),
        met_(std::move(met)),
        keys_(context.key_group_count),
        part_keys_(context.key_group_count) {}

  Status Process(int side, const Batch& batch, Output& /*out*/) override {
    if (side == kRightSide) return AddVersions(batch);
    WEIR_RETURN_IF_ERROR(EventTimes(batch.column(spec_.left_time()), times_));
    return pending_.Add(batch, times_);
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    OutputTo probe([&](const Batch& left) { return Probe(left, out); });
    WEIR_RETURN_IF_ERROR(pending_.Release(watermark, probe));
    return FireDueTimers(context_, *tables_.timers, watermark,
                         [&](const Keys& keys) { return Prune(keys, watermark); });
  }
  Status SaveState() override { return pending_.Save(); }

 private:
  Status AddVersions(const Batch& batch) {
    WEIR_RETURN_IF_ERROR(ChangeTimes(batch, spec_.right_time(), times_));
    keys_.Encode(batch, joiner_.shape().keys(kRightSide));
    EncodeRows(batch.columns, batch.size, rows_);
    const bool reads = std::ranges::find(times_, kMaxTime) != times_.end();
    WEIR_RETURN_IF_ERROR(maps_.Find(keys_, reads ? Access::kWrite : Access::kAppend));
    for (size_t row = 0; row < batch.size; ++row) {
      // A -U has the time at which its version began, and that version still holds until the next.
      const Change change = batch.change(row);
      if (change == Change::kUpdateBefore || joiner_.shape().HasNullKey(kRightSide, batch, row)) continue;
      // A delete without a time takes the latest version back, as in Flink.
      if (times_[row] == kMaxTime) {
        WEIR_RETURN_IF_ERROR(maps_.MakeRoom());
        if (maps_[row].empty()) continue;
        times_[row] = LoadOrdered((*std::prev(maps_[row].end()))->key().data());
      }
      tables_.versions->Put(maps_[row], OrderedBytes(times_[row]), change == Change::kDelete ? "" : rows_[row]);
      tables_.timers->Add(times_[row], keys_.group(row), keys_[row]);
    }
    return OkStatus();
  }

  Status Prune(const Keys& keys, Millis watermark) {
    WEIR_RETURN_IF_ERROR(maps_.Find(keys, Access::kRead));
    for (size_t key = 0; key < keys.size(); ++key) {
      const auto is_due = [&](StateMap::Iterator item) {
        return item != maps_[key].end() && LoadOrdered((*item)->key().data()) <= watermark;
      };
      WEIR_RETURN_IF_ERROR(maps_.EraseWhile(key, "", [&](StateMap::Iterator item) {
        return is_due(item) && ((*item)->value().empty() || is_due(std::next(item)));
      }));
    }
    return OkStatus();
  }

  // Goes in parts, whose versions are in memory together.
  Status Probe(const Batch& input, Output& out) {
    WEIR_RETURN_IF_ERROR(EventTimes(input.column(spec_.left_time()), times_));
    keys_.Encode(input, joiner_.shape().keys(kLeftSide));
    WEIR_RETURN_IF_ERROR(maps_.Find(keys_, Access::kRead));
    for (size_t first = 0, row = 0; first < input.size; first = row) {
      versions_.clear();
      part_keys_.Clear();
      do {
        versions_.push_back(VersionOf(input, row));
        if (met_) part_keys_.AddFrom(keys_, row);
        ++row;
      } while (row < input.size && (!maps_.table().has_read_much() || input.change(row - 1) == Change::kUpdateBefore));
      WEIR_RETURN_IF_ERROR(Join(row - first == input.size ? input : input.Slice(first, row - first), out));
      WEIR_RETURN_IF_ERROR(maps_.MakeRoom());
    }
    return OkStatus();
  }

  // Empty if there is none.
  std::string_view VersionOf(const Batch& input, size_t row) {
    const auto after = maps_[row].UpperBound(OrderedBytes(times_[row]));
    if (after != maps_[row].begin()) return (*std::prev(after))->value();
    // Its version may have been pruned.
    if (times_[row] < context_.settled_watermark && !IsRetraction(input.change(row))) {
      context_.dropped.Late(kLeftSide, input, row);
      if (joiner_.shape().ShowsAlone(kLeftSide, 0)) context_.dropped.NoteUnmatched();
    }
    return {};
  }

  Status Join(Batch left, Output& out) {
    if (met_) WEIR_RETURN_IF_ERROR(met_->Recall(left, part_keys_, versions_));
    joiner_.Begin(kLeftSide, left, out);
    for (uint32_t row = 0; row < left.size; ++row) {
      if (!versions_[row].empty()) WEIR_RETURN_IF_ERROR(joiner_.AddCandidate(row, {versions_[row]}));
    }
    return joiner_.End();
  }

  OperatorContext& context_;
  const v1::TemporalJoinSpec& spec_;
  PairJoiner joiner_;
  PendingRows pending_;
  const TemporalTables tables_;
  FoundMaps maps_;
  // Only if left rows can be retracted.
  std::optional<MetRows> met_;

  Keys keys_;
  Keys part_keys_;
  ByteRows rows_;
  std::vector<Millis> times_;
  std::vector<std::string_view> versions_;
};

}  // namespace

OperatorOr MakeTemporalJoin(OperatorContext& context) {
  const v1::TemporalJoinSpec& spec = context.spec.temporal_join();
  if (spec.condition().kind() != v1::JoinCondition::INNER && spec.condition().kind() != v1::JoinCondition::LEFT) {
    return InvalidArgument("a temporal join must be INNER or LEFT");
  }
  WEIR_ASSIGN_OR_RETURN(PairJoiner joiner, PairJoiner::Make(context, spec.condition(), PairJoiner::Alone::kProbing));
  WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(kLeftSide, spec.left_time()));
  WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(kRightSide, spec.right_time()));
  WEIR_ASSIGN_OR_RETURN(PendingRows pending, PendingRows::Make(context, joiner.shape().keys(kLeftSide)));

  const Type& key_type = joiner.shape().key_type();
  const Millis ttl = context.spec.state_ttl_ms();
  TemporalTables tables;
  const StateLayout layout = {.key = {part::Keys(key_type)},
                              .item_key = {part::Number()},
                              .value = {part::Row(context.input_types[kRightSide])},
                              .input = kRightSide};
  WEIR_ASSIGN_OR_RETURN(tables.versions, context.state.DeclareMaps({"versions", key_type, layout, ttl}));
  WEIR_ASSIGN_OR_RETURN(tables.timers, context.state.DeclareTimers("version-times", key_type));
  std::optional<MetRows> met;
  if (context.spec.inputs(kLeftSide).updating()) {
    WEIR_ASSIGN_OR_RETURN(met, MetRows::Make(context, key_type));
  }
  return std::make_unique<TemporalJoin>(context, std::move(joiner), std::move(pending), tables, std::move(met));
}

}  // namespace weir
