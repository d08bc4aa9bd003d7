#include <array>
#include <vector>

#include "worker/operators/join/pair_joiner.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/attached_windows.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/net_changes.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/rows_by_key.h"

namespace weir {
namespace {

struct WindowSide {
  AttachedWindows windows;
  // (key, window) -> packed rows.
  MapState* rows = nullptr;
  // Those of the windows that are closing.
  std::vector<StateMap*> maps;
};

class WindowJoin final : public Operator {
 public:
  WindowJoin(OperatorContext& context, PairJoiner joiner, WindowSide left, WindowSide right, TimerState* timers)
      : context_(context),
        joiner_(std::move(joiner)),
        sides_{std::move(left), std::move(right)},
        timers_(*timers),
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Process(int side, const Batch& input, Output& /*out*/) override {
    if (HasRetractions(input)) return InvalidArgument("a window join takes only inserts");
    WindowSide& own = sides_[side];
    WEIR_ASSIGN_OR_RETURN(const Batch batch, own.windows.Admit(input, keys_));
    by_key_.Build(keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(own.rows->Find(by_key_.keys(), Access::kAppend, own.maps));
    for (size_t key = 0; key < by_key_.size(); ++key) {
      AppendPackedRows(context_.state, *own.rows, *own.maps[key], rows_, by_key_.rows(key), pack_);
    }
    own.windows.Schedule(by_key_.keys(), timers_);
    return OkStatus();
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    return FireDueTimers(context_, timers_, watermark, [&](const Keys& keys) { return Close(keys, out); });
  }

 private:
  Status Close(const Keys& keys, Output& out) {
    for (WindowSide& side : sides_) WEIR_RETURN_IF_ERROR(side.rows->Find(keys, Access::kRead, side.maps));
    const JoinShape& shape = joiner_.shape();
    for (size_t key = 0; key < keys.size(); ++key) {
      const StateMap* right = sides_[kRightSide].maps[key];
      if (right->empty() && !shape.ShowsAlone(kLeftSide, 0)) continue;
      WEIR_RETURN_IF_ERROR(ForEachPackedRow(*sides_[kLeftSide].maps[key], [&](std::string_view row) {
        left_rows_.push_back(row);
        right_maps_.push_back(right);
        left_bytes_ += row.size();
        return left_rows_.size() < context_.batch_rows && left_bytes_ < kMaxBuiltBatchBytes ? OkStatus() : Probe(out);
      }));
    }
    WEIR_RETURN_IF_ERROR(Probe(out));

    if (shape.CountsMatches(kRightSide)) {
      for (const StateMap* map : sides_[kRightSide].maps) {
        WEIR_RETURN_IF_ERROR(ForEachPackedRow(*map, [&](std::string_view row) {
          return joiner_.EmitAlone(kRightSide, row, joiner_.StoredMatches(row), out);
        }));
      }
      joiner_.ForgetStoredMatches();
    }
    for (const WindowSide& side : sides_) {
      for (StateMap* map : side.maps) {
        if (!map->empty()) side.rows->Clear(*map);
      }
    }
    return joiner_.Flush(out);
  }

  // Joins the left rows that Close has gathered.
  Status Probe(Output& out) {
    if (left_rows_.empty()) return OkStatus();
    const Batch left = DecodeBatch(context_.input_types[kLeftSide], left_rows_);
    joiner_.Begin(kLeftSide, left, out);
    for (uint32_t row = 0; row < left.size; ++row) {
      if (joiner_.shape().HasNullKey(kLeftSide, left, row)) continue;
      WEIR_RETURN_IF_ERROR(ForEachPackedRow(
          *right_maps_[row], [&](std::string_view right) { return joiner_.AddCandidate(row, {right}); }));
    }
    left_rows_.clear();
    right_maps_.clear();
    left_bytes_ = 0;
    return joiner_.End();
  }

  OperatorContext& context_;
  PairJoiner joiner_;
  std::array<WindowSide, 2> sides_;
  TimerState& timers_;

  Keys keys_;
  RowsByKey by_key_;
  ByteRows rows_;
  Buffer pack_;
  std::vector<std::string_view> left_rows_;
  std::vector<const StateMap*> right_maps_;
  size_t left_bytes_ = 0;
};

StatusOr<WindowSide> MakeWindowSide(OperatorContext& context, const JoinShape& shape, int side,
                                    const v1::Window& window) {
  WEIR_ASSIGN_OR_RETURN(AttachedWindows windows, AttachedWindows::Make(context, side, window, shape.keys(side)));
  const StateLayout layout = PackedRowsLayout(part::KeysAndWindow(shape.key_type()), context.input_types[side], side);
  WEIR_ASSIGN_OR_RETURN(MapState* const rows, context.state.DeclareMaps({JoinShape::TableName(side, "window-rows"),
                                                                         shape.key_type(), layout}));
  return WindowSide{std::move(windows), rows};
}

}  // namespace

OperatorOr MakeWindowJoin(OperatorContext& context) {
  const v1::WindowJoinSpec& spec = context.spec.window_join();
  WEIR_ASSIGN_OR_RETURN(PairJoiner joiner, PairJoiner::Make(context, spec.condition(), PairJoiner::Alone::kProbing));
  if (spec.left_window().local_zone() != spec.right_window().local_zone()) {
    return InvalidArgument(
        "a window join cannot mix windows over TIMESTAMP and TIMESTAMP_LTZ; use one type on both sides");
  }
  WEIR_ASSIGN_OR_RETURN(WindowSide left, MakeWindowSide(context, joiner.shape(), kLeftSide, spec.left_window()));
  WEIR_ASSIGN_OR_RETURN(WindowSide right, MakeWindowSide(context, joiner.shape(), kRightSide, spec.right_window()));
  const Type& key_type = joiner.shape().key_type();
  WEIR_ASSIGN_OR_RETURN(
      TimerState* const timers,
      context.state.DeclareTimers("window-ends", key_type, StateLayout{.key = part::KeysAndWindow(key_type)}));
  return std::make_unique<WindowJoin>(context, std::move(joiner), std::move(left), std::move(right), timers);
}

}  // namespace weir
