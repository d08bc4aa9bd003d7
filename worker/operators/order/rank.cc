#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/registry.h"
#include "worker/operators/rows/attached_windows.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/net_changes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/operators/rows/sorted_rows.h"

namespace weir {
namespace {

// Gives the ranks of rows that come in order.
class Ranker {
 public:
  explicit Ranker(v1::RankSpec::Function function) : function_(function) {}

  int64_t rank() const { return rank_; }
  int64_t Next(const MapItem* item) {
    ++count_;
    if (function_ == v1::RankSpec::ROW_NUMBER) return rank_ = count_;
    const std::string_view key = SortedRowKeys::SortKeyOf(item);
    if (std::exchange(key_, key) == key && count_ > 1) return rank_;
    return rank_ = function_ == v1::RankSpec::RANK ? count_ : rank_ + 1;
  }

 private:
  v1::RankSpec::Function function_;
  int64_t count_ = 0;
  int64_t rank_ = 0;
  std::string_view key_;
};

// Applies a batch to each key's rows, and then compares the ranks before and after in one walk over the top.
// Without retractions, only the top is kept.
class Rank final : public Operator {
 public:
  Rank(OperatorContext& context, SortKeyEncoder order, MapState& table, std::optional<AttachedWindows> windows,
       TimerState* timers)
      : context_(context),
        spec_(context.spec.rank()),
        retracts_(context.spec.inputs(0).updating()),
        order_(std::move(order)),
        table_(table),
        windows_(std::move(windows)),
        timers_(timers),
        item_keys_(context.state, retracts_),
        emitter_(context),
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& input, Output& out) override {
    Batch batch = retracts_ ? NetChanges(input) : input;
    if (windows_) {
      WEIR_ASSIGN_OR_RETURN(batch, windows_->Admit(batch, keys_));
    } else {
      keys_.Encode(batch, SpanOf(spec_.keys()));
    }
    by_key_.Build(keys_);
    if (windows_) windows_->Schedule(by_key_.keys(), *timers_);
    order_.Encode(batch, sort_keys_);
    WEIR_RETURN_IF_ERROR(table_.Find(by_key_.keys(), Access::kWrite, maps_));
    ChooseCandidates();
    EncodeRows(batch.Take(candidates_).columns, candidates_.size(), rows_);
    first_new_ = context_.state.NextSequence();
    for (size_t key = 0, next = 0; key < by_key_.size(); ++key) {
      if (next == candidate_ends_[key]) continue;
      for (; next < candidate_ends_[key]; ++next)
        Apply(*maps_[key], batch.change(candidates_[next]), sort_keys_[candidates_[next]], rows_[next]);
      WEIR_RETURN_IF_ERROR(Settle(*maps_[key], out));
    }
    return emitter_.Flush(out);
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    if (!windows_) return OkStatus();
    WEIR_RETURN_IF_ERROR(FireDueTimers(context_, *timers_, watermark, [&](const Keys& keys) {
      WEIR_RETURN_IF_ERROR(table_.Find(keys, Access::kRead, maps_));
      for (StateMap* map : maps_) {
        Ranker ranker(spec_.function());
        for (const MapItem* item : *map) {
          if (IsShown(ranker.Next(item))) WEIR_RETURN_IF_ERROR(EmitRow(Change::kInsert, {item, ranker.rank()}, out));
        }
        table_.Clear(*map);
      }
      return OkStatus();
    }));
    return emitter_.Flush(out);
  }

 private:
  struct Ranked {
    const MapItem* item;
    int64_t rank;
  };

  bool IsShown(int64_t rank) const { return rank >= spec_.first() && rank <= spec_.last(); }

  // Leaves out the rows that can never reach the top, before they are encoded.
  void ChooseCandidates() {
    const bool prunes = !retracts_ && spec_.function() == v1::RankSpec::ROW_NUMBER;
    const auto most = static_cast<size_t>(spec_.last());
    candidates_.clear();
    candidate_ends_.clear();
    for (size_t key = 0; key < by_key_.size(); ++key) {
      const StateMap& map = *maps_[key];
      const size_t first = candidates_.size();
      const bool full = prunes && std::cmp_greater_equal(std::distance(map.begin(), map.end()), most);
      const std::string_view worst = full ? SortedRowKeys::SortKeyOf(*std::prev(map.end())) : "";
      for (const uint32_t row : by_key_.rows(key)) {
        if (!full || sort_keys_[row] < worst) candidates_.push_back(row);
      }
      if (prunes && candidates_.size() - first > most) {
        const std::span own = std::span(candidates_).subspan(first);
        std::ranges::partial_sort(own, own.begin() + most, {},
                                  [&](uint32_t row) { return std::pair(sort_keys_[row], row); });
        candidates_.resize(first + most);
      }
      candidate_ends_.push_back(candidates_.size());
    }
  }

  // A retracted row stays until its old rank is known.
  void Apply(StateMap& map, Change change, std::string_view sort_key, std::string_view row) {
    if (IsRetraction(change)) {
      item_keys_.Find(map, sort_key, row,
                      [&](const MapItem* item) { return !IsNew(item) && retracted_.insert(item).second; });
    } else {
      table_.Put(map, item_keys_.NewKey(sort_key, row), row);
    }
  }

  bool IsNew(const MapItem* item) const { return SortedRowKeys::SequenceOf(item) >= first_new_; }

  Status Settle(StateMap& map, Output& out) {
    Ranker before(spec_.function());
    Ranker after(spec_.function());
    size_t within_top = 0;
    left_.clear();
    entered_.clear();
    for (auto item = map.begin(); item != map.end() && std::min(before.rank(), after.rank()) <= spec_.last(); ++item) {
      const int64_t was = IsNew(*item) ? 0 : before.Next(*item);
      const int64_t is = retracted_.contains(*item) ? 0 : after.Next(*item);
      within_top += is <= spec_.last() ? 1 : 0;
      // The top expires as a whole. If one row went alone, the others would have ranks that were never emitted.
      if (is != 0 && is <= spec_.last()) table_.Renew(item);
      if (windows_ || (IsShown(was) && IsShown(is) && (was == is || !spec_.emit_rank()))) continue;
      if (IsShown(was)) left_.push_back({*item, was});
      if (IsShown(is)) entered_.push_back({*item, is});
    }
    // Retractions come first, so that no unique key is ever held by two rows.
    for (const Ranked& row : left_)
      WEIR_RETURN_IF_ERROR(EmitRow(HasRank(entered_, row.rank) ? Change::kUpdateBefore : Change::kDelete, row, out));
    for (const Ranked& row : entered_)
      WEIR_RETURN_IF_ERROR(EmitRow(HasRank(left_, row.rank) ? Change::kUpdateAfter : Change::kInsert, row, out));
    for (const MapItem* item : retracted_) table_.Erase(map, map.Find(item->key()));
    retracted_.clear();
    while (!retracts_ && std::cmp_greater(std::distance(map.begin(), map.end()), within_top)) table_.Erase(map, std::prev(map.end()));
    return OkStatus();
  }

  // Whether one row takes the place of another, under a key that the result has.
  bool HasRank(const std::vector<Ranked>& rows, int64_t rank) const {
    const bool keyed_by_rank =
        spec_.function() == v1::RankSpec::ROW_NUMBER && (spec_.emit_rank() || spec_.first() == spec_.last());
    return keyed_by_rank && std::ranges::binary_search(rows, rank, {}, &Ranked::rank);
  }

  Status EmitRow(Change change, const Ranked& row, Output& out) {
    return spec_.emit_rank() ? emitter_.Add(out, change, row.item->value(), EncodedBigInt(row.rank))
                             : emitter_.Add(out, change, row.item->value());
  }

  OperatorContext& context_;
  const v1::RankSpec& spec_;
  const bool retracts_;
  const SortKeyEncoder order_;
  MapState& table_;
  std::optional<AttachedWindows> windows_;
  TimerState* timers_;
  SortedRowKeys item_keys_;
  RowEmitter emitter_;
  Keys keys_;
  RowsByKey by_key_;
  ByteRows sort_keys_;
  ByteRows rows_;
  std::vector<StateMap*> maps_;
  // The rows that may change the top, key by key, and where those of each key end.
  std::vector<uint32_t> candidates_;
  std::vector<size_t> candidate_ends_;
  int64_t first_new_ = 0;
  absl::flat_hash_set<const MapItem*> retracted_;
  std::vector<Ranked> left_;
  std::vector<Ranked> entered_;
};

}  // namespace

OperatorOr MakeRank(OperatorContext& context) {
  const v1::RankSpec& spec = context.spec.rank();
  if (spec.first() < 1 || spec.last() < spec.first()) return InvalidArgument("malformed job graph: no rank is kept");
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  const Type& input = context.input_types[0];
  std::vector<Field> fields(input.fields().begin(), input.fields().end());
  if (spec.emit_rank()) fields.push_back({"rank", Type::BigInt()});
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  WEIR_ASSIGN_OR_RETURN(SortKeyEncoder order, SortKeyEncoder::Make(spec.order(), input));
  const StateLayout::Parts key = spec.has_window() ? part::KeysAndWindow(key_type) : std::vector{part::Keys(key_type)};
  WEIR_ASSIGN_OR_RETURN(MapState* const table,
                        context.state.DeclareMaps({"ranked", order.Describe(key_type),
                                                   SortedRowKeys::LayoutOf(key, input), context.spec.state_ttl_ms()}));
  std::optional<AttachedWindows> windows;
  TimerState* timers = nullptr;
  if (spec.has_window()) {
    WEIR_ASSIGN_OR_RETURN(windows, AttachedWindows::Make(context, 0, spec.window(), SpanOf(spec.keys())));
    WEIR_ASSIGN_OR_RETURN(timers, context.state.DeclareTimers("window-ends", key_type, StateLayout{.key = key}));
  }
  return std::make_unique<Rank>(context, std::move(order), *table, std::move(windows), timers);
}

}  // namespace weir
