// When a window closes, the rows of one side leave state a batch at a time, and each batch meets the other side's. So
// neither side of a key need fit in memory, and the close can pause after any batch.
#include <array>
#include <iterator>
#include <vector>

#include "worker/operators/join/map_prober.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/attached_windows.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/net_changes.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {
namespace {

struct WindowSide {
  AttachedWindows windows;
  // (key, window) -> packed rows.
  FoundMaps maps;
};

struct WindowTimers {
  TimerState* ends = nullptr;
  // Only for FULL, which first has a pass of its own for the right rows without a match: the closes that paused after
  // that.
  TimerState* half_closed = nullptr;
};

class WindowJoin final : public Operator {
 public:
  WindowJoin(OperatorContext& context, PairJoiner joiner, WindowSide left, WindowSide right, WindowTimers timers)
      : context_(context),
        joiner_(std::move(joiner)),
        sides_{std::move(left), std::move(right)},
        timers_(timers),
        leaving_side_(joiner_.shape().CountsMatches(kRightSide) && timers.half_closed == nullptr ? kRightSide
                                                                                                 : kLeftSide),
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Process(int side, const Batch& input, Output& /*out*/) override {
    if (HasRetractions(input)) return InvalidArgument("a window join takes only inserts");
    WindowSide& own = sides_[side];
    WEIR_ASSIGN_OR_RETURN(const Batch batch, own.windows.Admit(input, keys_));
    by_key_.Build(keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(own.maps.Find(by_key_.keys(), Access::kAppend));
    for (size_t key = 0; key < by_key_.size(); ++key) {
      AppendPackedRows(context_.state, own.maps.table(), own.maps[key], rows_, by_key_.rows(key), pack_);
    }
    own.windows.Schedule(by_key_.keys(), *timers_.ends);
    return OkStatus();
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    const auto close = [&](const Keys& keys) { return Close(keys, out); };
    if (timers_.half_closed == nullptr) return FireDueTimers(context_, *timers_.ends, watermark, close);
    WEIR_RETURN_IF_ERROR(FireDueTimers(context_, *timers_.half_closed, watermark, close));
    return FireDueTimers(context_, *timers_.ends, watermark, [&](const Keys& keys) {
      WEIR_RETURN_IF_ERROR(Sweep(kRightSide, keys, out).status());
      return close(keys);
    });
  }

 private:
  Status Close(const Keys& keys, Output& out) {
    WEIR_ASSIGN_OR_RETURN(const size_t closed, Sweep(leaving_side_, keys, out));
    FoundMaps& met = sides_[1 - leaving_side_].maps;
    WEIR_RETURN_IF_ERROR(met.Find(keys, Access::kRead));
    for (size_t key = 0; key < closed; ++key)
      WEIR_RETURN_IF_ERROR(met.EraseWhile(key, "", [](StateMap::Iterator) { return true; }));

    keys_.Clear();
    for (size_t key = closed; key < keys.size(); ++key) keys_.AddFrom(keys, key);
    sides_[kLeftSide].windows.Schedule(keys_, timers_.half_closed != nullptr ? *timers_.half_closed : *timers_.ends);
    return OkStatus();
  }

  // Has the rows of `side` probe the other, and gives how many of the keys are through. The leaving side's rows are
  // erased as they go, and may pause. The other's stay, and give no pairs.
  StatusOr<size_t> Sweep(int side, const Keys& keys, Output& out) {
    const bool leaves = side == leaving_side_;
    WEIR_ASSIGN_OR_RETURN(const std::vector<bool> matters, KeysThatMatter(side, keys));
    FoundMaps& own = sides_[side].maps;
    WEIR_RETURN_IF_ERROR(own.Find(keys, Access::kRead));
    keys_.Clear();
    rows_.Clear();
    for (size_t key = 0; key < keys.size(); ++key) {
      for (auto item = own[key].begin(); item != own[key].end();) {
        for (std::string_view pack = (*item)->value(); matters[key] && !pack.empty();) {
          keys_.AddFrom(keys, key);
          rows_.Add(TakePackedRow(pack));
        }
        item = leaves ? own.table().Erase(own[key], item) : std::next(item);
        WEIR_RETURN_IF_ERROR(own.MakeRoom(key, item));
        if (rows_.size() < context_.batch_rows && rows_.byte_size() < kBatchBytes) continue;
        WEIR_RETURN_IF_ERROR(own.KeepPlace(key, item, [&] {
          WEIR_RETURN_IF_ERROR(Probe(side, out));
          return own.FindAgain();
        }));
        if (leaves && context_.turn.ShouldPause()) return key;
      }
    }
    WEIR_RETURN_IF_ERROR(Probe(side, out));
    return keys.size();
  }

  // For each key, whether the result can have any of its rows of `side`.
  StatusOr<std::vector<bool>> KeysThatMatter(int side, const Keys& keys) {
    std::vector<bool> matters(keys.size(), true);
    if (joiner_.shape().ShowsAlone(side, 0)) return matters;
    FoundMaps& other = sides_[1 - side].maps;
    WEIR_RETURN_IF_ERROR(other.Find(keys, Access::kRead));
    for (size_t key = 0; key < keys.size(); ++key) {
      matters[key] = !other[key].empty();
      WEIR_RETURN_IF_ERROR(other.MakeRoom());
    }
    return matters;
  }

  // Joins the rows that Sweep has gathered.
  Status Probe(int side, Output& out) {
    if (rows_.empty()) return OkStatus();
    rows_.Views(views_);
    const Batch batch = DecodeBatch(context_.input_types[side], views_);
    by_key_.Build(keys_);
    keys_.Clear();
    rows_.Clear();
    joiner_.Begin(side, batch, out);
    if (side != leaving_side_) joiner_.HidePairs();
    return MapProber::Run(joiner_, by_key_, sides_[1 - side].maps, PackedMapReader());
  }

  OperatorContext& context_;
  PairJoiner joiner_;
  std::array<WindowSide, 2> sides_;
  const WindowTimers timers_;
  // The side whose rows are shown alone, if only one's are.
  const int leaving_side_;

  // The rows at hand, and the key of each.
  ByteRows rows_;
  Keys keys_;
  RowsByKey by_key_;
  Buffer pack_;
  std::vector<std::string_view> views_;
};

StatusOr<WindowSide> MakeWindowSide(OperatorContext& context, const JoinShape& shape, int side,
                                    const v1::Window& window) {
  WEIR_ASSIGN_OR_RETURN(AttachedWindows windows, AttachedWindows::Make(context, side, window, shape.keys(side)));
  const StateLayout layout = PackedRowsLayout(part::KeysAndWindow(shape.key_type()), context.input_types[side], side);
  WEIR_ASSIGN_OR_RETURN(MapState* const rows, context.state.DeclareMaps({JoinShape::TableName(side, "window-rows"),
                                                                         shape.key_type(), layout}));
  return WindowSide{std::move(windows), FoundMaps(context.state, *rows)};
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
  const StateLayout layout = {.key = part::KeysAndWindow(key_type)};
  WindowTimers timers;
  WEIR_ASSIGN_OR_RETURN(timers.ends, context.state.DeclareTimers("window-ends", key_type, layout));
  if (spec.condition().kind() == v1::JoinCondition::FULL) {
    WEIR_ASSIGN_OR_RETURN(timers.half_closed, context.state.DeclareTimers("half-closed-windows", key_type, layout));
  }
  return std::make_unique<WindowJoin>(context, std::move(joiner), std::move(left), std::move(right), timers);
}

}  // namespace weir
