#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/order/packed_tops.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/attached_windows.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/reserve.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/operators/rows/sorted_rows.h"

namespace weir {
namespace {

constexpr char kRankedTable[] = "ranked";
// A key that has only so many rows below its top is not worth a reserve.
constexpr int64_t kFewRows = 4;

// Gives the ranks of rows that come in order.
class Ranker {
 public:
  explicit Ranker(v1::RankSpec::Function function) : function_(function) {}

  int64_t count() const { return count_; }
  int64_t rank() const { return rank_; }
  bool Ties(std::string_view sort_key) const {
    return function_ != v1::RankSpec::ROW_NUMBER && count_ > 0 && sort_key == key_;
  }
  // The rank that Next would give.
  int64_t Peek(std::string_view sort_key) const {
    return Ties(sort_key) ? rank_ : (function_ == v1::RankSpec::DENSE_RANK ? rank_ : count_) + 1;
  }
  int64_t Next(std::string_view sort_key) {
    if (function_ == v1::RankSpec::ROW_NUMBER) return rank_ = ++count_;
    const int64_t rank = Peek(sort_key);
    if (rank != rank_) key_ = sort_key;
    ++count_;
    return rank_ = rank;
  }
  void Restart() { count_ = rank_ = 0; }

 private:
  v1::RankSpec::Function function_;
  int64_t count_ = 0;
  int64_t rank_ = 0;
  std::string key_;
};

// Applies a batch to each key's top, and then compares the ranks before and after in walks over it. Rows that fall
// below the top are dropped, or go to a reserve if the input has retractions. A change behind that one's fence leaves
// the top unread. The map of a key may still hold all its rows, as release 0.1 kept them, and is cut back at its first
// change.
class Rank final : public Operator {
 public:
  struct Parts {
    SortKeyEncoder order;
    MapState* table = nullptr;
    std::optional<Reserve> reserve;
    std::optional<PackedTops> tops;
    std::optional<AttachedWindows> windows;
    TimerState* timers = nullptr;
  };

  Rank(OperatorContext& context, Parts parts)
      : context_(context),
        spec_(context.spec.rank()),
        shows_changes_(!parts.windows && !context.spec.final_only()),
        expires_(context.spec.state_ttl_ms() != 0),
        order_(std::move(parts.order)),
        table_(*parts.table),
        reserve_(std::move(parts.reserve)),
        tops_(std::move(parts.tops)),
        windows_(std::move(parts.windows)),
        timers_(parts.timers),
        item_keys_(context.state, reserve_.has_value()),
        emitter_(context),
        keys_(context.key_group_count),
        by_key_(context.key_group_count),
        maps_(context.state, table_),
        before_(spec_.function()),
        after_(spec_.function()) {}

  Status Process(int /*input*/, const Batch& input, Output& out) override {
    Batch batch = input;
    if (windows_) {
      WEIR_ASSIGN_OR_RETURN(batch, windows_->Admit(batch, keys_));
    } else {
      keys_.Encode(batch, SpanOf(spec_.keys()));
    }
    by_key_.Build(keys_);
    if (windows_) windows_->Schedule(by_key_.keys(), *timers_);
    order_.Encode(batch, sort_keys_);
    WEIR_RETURN_IF_ERROR(reserve_ ? reserve_->Load(by_key_.keys()) : FindMaps(by_key_.keys(), Access::kWrite));
    WEIR_RETURN_IF_ERROR(ChooseCandidates());
    EncodeRows(batch.Take(candidates_).columns, candidates_.size(), rows_);
    WEIR_RETURN_IF_ERROR(reserve_ ? TakeChanges(batch, out) : TakeInserts(out));
    return emitter_.Flush(out);
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    if (!windows_) return OkStatus();
    WEIR_RETURN_IF_ERROR(FireDueTimers(context_, *timers_, watermark, [&](const Keys& keys) {
      WEIR_RETURN_IF_ERROR(FindMaps(keys, Access::kRead));
      for (size_t key = 0; key < keys.size(); ++key) {
        WEIR_RETURN_IF_ERROR(TurnTo(key));
        after_.Restart();
        WEIR_RETURN_IF_ERROR(Walk("", [&](StateMap::Iterator& item) {
          WEIR_RETURN_IF_ERROR(EmitFinal(SortedRowKeys::SortKeyOf(*item), (*item)->value(), out));
          item = table_.Erase(map(), item);
          return OkStatus();
        }));
      }
      return OkStatus();
    }));
    return emitter_.Flush(out);
  }

  Status Finish(Output& out) override {
    if (!context_.spec.final_only()) return OkStatus();
    std::string key;
    after_.Restart();
    WEIR_RETURN_IF_ERROR(context_.state.Scan(kRankedTable, [&](StoredTables::Entries entries) {
      for (const StateEntry& entry : entries) {
        if (entry.key != key) {
          key = entry.key;
          after_.Restart();
        }
        WEIR_RETURN_IF_ERROR(
            EmitFinal(SortedRowKeys::SortKeyAt(SortedRowKeys::PlaceOf(entry.item_key)), entry.value.bytes, out));
      }
      return CheckCancelled();
    }));
    return emitter_.Flush(out);
  }

 private:
  // The ranks of an item before and after the batch. 0 if it has none.
  struct Ranks {
    int64_t was = 0;
    int64_t is = 0;
  };

  // What a batch has done to a top.
  struct Survey {
    bool has_left = false;
    bool has_entered = false;
    // The reserve may hold rows that belong in it.
    bool is_short = false;
    // The last ranks that the walk came to.
    Ranks reached;
  };

  // The maps of a batch, one at a time.

  Status FindMaps(const Keys& keys, Access access) {
    map_keys_ = &keys;
    finds_singly_ = false;
    return maps_.Find(keys, access);
  }
  Status TurnTo(size_t key) {
    key_ = key;
    slot_ = key;
    WEIR_RETURN_IF_ERROR(finds_singly_ ? FindSingly() : OkStatus());
    return maps_.MakeRoom();
  }
  // The reserve may end all views for each of a batch's keys, and finding all maps each time would be quadratic.
  Status FindSingly() {
    finds_singly_ = true;
    slot_ = 0;
    one_key_.Clear();
    one_key_.AddFrom(*map_keys_, key_);
    return maps_.Find(one_key_, Access::kWrite);
  }
  StateMap& map() const { return maps_[slot_]; }

  // `step` gives a Status, and moves the iterator on: to the next item, a later one, or the end.
  template <typename Step>
  Status Walk(std::string_view from, const Step& step) {
    constexpr size_t kLongestRun = 16'384;
    size_t steps = 0;
    for (auto item = from.empty() ? map().begin() : map().LowerBound(from); item != map().end();) {
      WEIR_RETURN_IF_ERROR(step(item));
      if (++steps % kLongestRun == 0 || table_.has_read_much()) [[unlikely]]
        WEIR_RETURN_IF_ERROR(maps_.KeepPlace(slot_, item, [&] { return maps_.Maintain(); }));
    }
    return OkStatus();
  }

  // Leaves out the rows that can never reach the top, before they are encoded.
  Status ChooseCandidates() {
    candidates_.clear();
    candidate_ends_.clear();
    settles_.clear();
    for (size_t key = 0; key < by_key_.size(); ++key) {
      const Rows rows = by_key_.rows(key);
      if (!reserve_) {
        WEIR_RETURN_IF_ERROR(TurnTo(key));
        WEIR_RETURN_IF_ERROR(ChooseInserts(rows));
      } else if (const std::string_view fence = reserve_->FenceOf(key); spec_.only_rises() && !fence.empty()) {
        const std::string_view worst = SortedRowKeys::SortKeyAt(fence);
        std::ranges::copy_if(rows, std::back_inserter(candidates_), [&](auto row) { return sort_keys_[row] <= worst; });
      } else {
        candidates_.insert(candidates_.end(), rows.begin(), rows.end());
      }
      candidate_ends_.push_back(candidates_.size());
    }
    return OkStatus();
  }

  Status ChooseInserts(Rows rows) {
    const size_t first = candidates_.size();
    const auto most = static_cast<size_t>(spec_.last());
    // A top that is shown only at its end need not be walked for each batch, which is slow if it is long or on disk.
    const bool is_lazy = !shows_changes_ && (!map().is_whole() || most > context_.batch_rows);
    if (is_lazy) unsettled_rows_ = unsettled_rows_ + rows.size() <= most ? unsettled_rows_ + rows.size() : 0;
    const bool waits = is_lazy && unsettled_rows_ != 0;
    const bool prunes = spec_.function() == v1::RankSpec::ROW_NUMBER && !waits;
    size_t count = 0;
    WEIR_RETURN_IF_ERROR(!prunes ? OkStatus() : Walk("", [&](StateMap::Iterator& item) {
      if (++count < most) {
        ++item;
        return OkStatus();
      }
      const std::string_view worst = SortedRowKeys::SortKeyOf(*std::exchange(item, map().end()));
      std::ranges::copy_if(rows, std::back_inserter(candidates_), [&](auto row) { return sort_keys_[row] < worst; });
      return OkStatus();
    }));
    if (count < most) candidates_.insert(candidates_.end(), rows.begin(), rows.end());
    if (prunes && candidates_.size() - first > most) {
      const std::span own = std::span(candidates_).subspan(first);
      std::ranges::partial_sort(own, own.begin() + most, {},
                                [&](uint32_t row) { return std::pair(sort_keys_[row], row); });
      candidates_.resize(first + most);
    }
    settles_.push_back(is_lazy ? !waits : candidates_.size() > first);
    return OkStatus();
  }

  Status TakeInserts(Output& out) {
    first_new_ = context_.state.NextSequence();
    for (size_t key = 0, next = 0; key < by_key_.size(); ++key) {
      if (next == candidate_ends_[key] && !settles_[key]) continue;
      WEIR_RETURN_IF_ERROR(TurnTo(key));
      for (; next < candidate_ends_[key]; ++next)
        Insert(item_keys_.NewKey(sort_keys_[candidates_[next]], rows_[next]), rows_[next]);
      if (settles_[key]) WEIR_RETURN_IF_ERROR(Settle(out));
      changed_keys_.Clear();
    }
    return OkStatus();
  }

  // Copies of the row at the fence may lie on both sides of it, so their retractions try the top first.
  static bool IsBefore(std::string_view fence, std::string_view place, bool leaves) {
    return fence.empty() || (leaves ? place <= fence : place < fence);
  }

  // Works out each candidate's place, and finds the maps of the keys whose tops these may change.
  Status FindTops(const Batch& batch) {
    places_.Clear();
    top_keys_.Clear();
    for (size_t key = 0, next = 0; key < by_key_.size(); ++key) {
      const std::string_view fence = reserve_->FenceOf(key);
      // Any change of a key renews its top.
      bool is_touched = expires_;
      for (; next < candidate_ends_[key]; ++next) {
        places_.Add(sort_keys_[candidates_[next]], std::string_view(item_keys_.TagOf(rows_[next])));
        is_touched = is_touched || IsBefore(fence, places_[next], IsRetraction(batch.change(candidates_[next])));
      }
      settles_.push_back(is_touched);
      if (is_touched) top_keys_.AddFrom(by_key_.keys(), key);
    }
    WEIR_RETURN_IF_ERROR(tops_->Load(top_keys_));
    return FindMaps(top_keys_, Access::kWrite);
  }

  Status TakeChanges(const Batch& batch, Output& out) {
    WEIR_RETURN_IF_ERROR(FindTops(batch));
    for (size_t key = 0, top = 0, next = 0; key < by_key_.size(); ++key) {
      reserve_->Open(key);
      if (settles_[key]) {
        WEIR_RETURN_IF_ERROR(TurnTo(top++));
        tops_->Unpack(key_, item_keys_, table_, map());
        first_new_ = context_.state.NextSequence();
      }
      missing_.reset();
      for (; next < candidate_ends_[key]; ++next)
        WEIR_RETURN_IF_ERROR(Apply(IsRetraction(batch.change(candidates_[next])), places_[next], rows_[next]));
      if (settles_[key]) {
        WEIR_RETURN_IF_ERROR(Settle(out));
        // Under a TTL, rows expire one by one. A single top stays in memory anyway.
        tops_->PutBack(key_, table_, map(), /*may_pack=*/shows_changes_ && !expires_ && !spec_.keys().empty());
      }
      WEIR_RETURN_IF_ERROR(reserve_->Close());
    }
    WEIR_RETURN_IF_ERROR(tops_->Store());
    return reserve_->Store();
  }

  Status Apply(bool leaves, std::string_view place, std::string_view row) {
    const std::string_view fence = reserve_->fence();
    if (IsBefore(fence, place, leaves)) {
      if (!leaves) {
        missing_.reset();
        Insert(item_keys_.NewKeyAt(place), row);
        return OkStatus();
      }
      const std::string_view sort_key = SortedRowKeys::SortKeyAt(place);
      if (missing_ != row && Retract(sort_key, row)) return maps_.MakeRoom();
      missing_ = row;
      if (fence.empty() || sort_key != SortedRowKeys::SortKeyAt(fence)) return maps_.MakeRoom();
    }
    return reserve_->Add({place, row, leaves ? -1 : 1});
  }

  void Insert(std::string_view item_key, std::string_view row) {
    table_.Add(map(), item_key, row);
    if (skips_ties()) changed_keys_.Add(item_key);
  }

  // A retracted row stays until its old rank is known. Gives whether there is one.
  bool Retract(std::string_view sort_key, std::string_view row) {
    const auto is_there = [&](const MapItem* item) { return !IsRetracted(item); };
    const StateMap::Iterator item = item_keys_.Find(map(), sort_key, row, is_there);
    if (item == map().end()) return false;
    if (IsNew(*item)) {
      table_.Erase(map(), item);
      return true;
    }
    retracted_.insert(SortedRowKeys::SequenceOf(*item));
    retracted_keys_.Add((*item)->key());
    if (skips_ties()) changed_keys_.Add((*item)->key());
    return true;
  }

  bool IsNew(const MapItem* item) const { return SortedRowKeys::SequenceOf(item) >= first_new_; }
  bool IsRetracted(const MapItem* item) const {
    return !retracted_.empty() && retracted_.contains(SortedRowKeys::SequenceOf(item));
  }
  bool IsShown(int64_t rank) const { return rank >= spec_.first() && rank <= spec_.last(); }
  bool Moves(Ranks ranks) const {
    return IsShown(ranks.was) != IsShown(ranks.is) || (IsShown(ranks.is) && spec_.emit_rank() && ranks.was != ranks.is);
  }
  bool skips_ties() const { return spec_.function() != v1::RankSpec::ROW_NUMBER && !expires_; }

  // The last rank that stays in the map.
  int64_t LastKept() const {
    if (!reserve_) return spec_.last();
    return SaturatingAdd(spec_.last(), reserve_->fence().empty() || spec_.only_rises() ? kFewRows : reserve_->spare());
  }

  // Calls visit(iterator, ranks), which gives a Status, for the items up to rank `last` before or after the batch, and
  // for one more. It may leave out those of a long run of ties that neither have changed nor move.
  template <typename Visit>
  Status WalkTop(int64_t last, const Visit& visit) {
    constexpr size_t kLongRun = 64;
    before_.Restart();
    after_.Restart();
    size_t run = 0;
    return Walk("", [&](StateMap::Iterator& item) {
      const std::string_view sort_key = SortedRowKeys::SortKeyOf(*item);
      const bool ties = before_.Ties(sort_key) && after_.Ties(sort_key);
      const Ranks ranks = {IsNew(*item) ? 0 : before_.Next(sort_key), IsRetracted(*item) ? 0 : after_.Next(sort_key)};
      WEIR_RETURN_IF_ERROR(visit(item, ranks));
      run = ties ? run + 1 : 0;
      if (before_.rank() > spec_.last() && after_.rank() > last) {
        item = map().end();
      } else if (run >= kLongRun && CanSkipTies(last)) [[unlikely]] {
        item = map().LowerBound(NextChangeAmongTies(*item));
      } else {
        ++item;
      }
      return OkStatus();
    });
  }

  // Under RANK, the ties that are skipped would count for the next rank, so that must be past the last in any case.
  bool CanSkipTies(int64_t last) const {
    return skips_ties() && !has_refilled_ && !Moves({before_.rank(), after_.rank()}) &&
           (spec_.function() == v1::RankSpec::DENSE_RANK || std::min(before_.count(), after_.count()) >= last);
  }

  // Or a key that follows all the ties.
  std::string_view NextChangeAmongTies(const MapItem* item) {
    if (sorted_changes_.size() != changed_keys_.size()) {
      changed_keys_.Views(sorted_changes_);
      std::ranges::sort(sorted_changes_);
    }
    const std::string_view sort_key = SortedRowKeys::SortKeyOf(item);
    const auto next = std::ranges::upper_bound(sorted_changes_, item->key());
    if (next != sorted_changes_.end() && next->starts_with(sort_key)) return *next;
    return bytes_(sort_key, OrderedBytes(INT64_MAX), OrderedBytes(INT64_MAX));
  }

  // Also leaves in `cut_` the key of the first item that is not to stay, if any.
  Status TakeSurvey(Survey& survey) {
    const int64_t last_kept = LastKept();
    survey = {};
    cut_.clear();
    WEIR_RETURN_IF_ERROR(WalkTop(last_kept, [&](const StateMap::Iterator& item, Ranks ranks) {
      // The top expires as a whole. If one row went alone, the others would have ranks that were never emitted.
      if (expires_ && ranks.is != 0 && ranks.is <= spec_.last()) table_.Renew(item);
      if (ranks.is > last_kept && cut_.empty()) cut_ = (*item)->key();
      survey.has_left |= Moves(ranks) && IsShown(ranks.was);
      survey.has_entered |= Moves(ranks) && IsShown(ranks.is);
      return OkStatus();
    }));
    survey.reached = {before_.rank(), after_.rank()};
    survey.is_short = reserve_ && !reserve_->fence().empty() &&
                      after_.Peek(SortedRowKeys::SortKeyAt(reserve_->fence())) <= spec_.last();
    return OkStatus();
  }

  // What it brings counts as new, so it may come before rows that it ties with.
  Status Refill(int64_t wanted) {
    has_refilled_ = true;
    WEIR_ASSIGN_OR_RETURN(const std::span<const Reserve::Entry> entries, reserve_->TakeFirst(wanted));
    WEIR_RETURN_IF_ERROR(FindSingly());
    for (const Reserve::Entry& entry : entries) {
      for (int64_t copy = 0; copy < entry.copies; ++copy)
        table_.Add(map(), item_keys_.NewKeyAt(entry.place), entry.row);
    }
    return OkStatus();
  }

  Status Settle(Output& out) {
    Survey survey;
    has_refilled_ = false;
    WEIR_RETURN_IF_ERROR(TakeSurvey(survey));
    for (int64_t wanted = 0; survey.is_short;) {
      constexpr int64_t kMostAtOnce = 1 << 16;
      wanted = std::min(std::max({spec_.last() - survey.reached.is, 2 * wanted, int64_t{1}}), kMostAtOnce);
      WEIR_RETURN_IF_ERROR(Refill(wanted));
      WEIR_RETURN_IF_ERROR(TakeSurvey(survey));
    }
    if (shows_changes_) WEIR_RETURN_IF_ERROR(EmitMoves(survey, out));
    for (size_t i = 0; i < retracted_keys_.size(); ++i) table_.Erase(map(), retracted_keys_[i]);
    if (!retracted_.empty()) retracted_.clear();
    retracted_keys_.Clear();
    changed_keys_.Clear();
    sorted_changes_.clear();
    if (!cut_.empty()) WEIR_RETURN_IF_ERROR(CutBack());
    return reserve_ && (has_refilled_ || !cut_.empty()) ? FenceInTies() : OkStatus();
  }

  // Retractions come first, so that no unique key is ever held by two rows.
  Status EmitMoves(const Survey& survey, Output& out) {
    // Whether one row takes the place of another, under a key that the result has.
    const bool keyed_by_rank =
        spec_.function() == v1::RankSpec::ROW_NUMBER && (spec_.emit_rank() || spec_.first() == spec_.last());
    const int64_t last_replaced = keyed_by_rank ? std::min(survey.reached.was, survey.reached.is) : 0;
    const auto emit = [&](int64_t Ranks::* side, Change update, Change alone) {
      return WalkTop(spec_.last(), [&](const StateMap::Iterator& item, Ranks ranks) {
        const int64_t rank = ranks.*side;
        if (!IsShown(rank) || !Moves(ranks)) return OkStatus();
        return EmitRow(rank <= last_replaced ? update : alone, (*item)->value(), rank, out);
      });
    };
    if (survey.has_left) WEIR_RETURN_IF_ERROR(emit(&Ranks::was, Change::kUpdateBefore, Change::kDelete));
    return survey.has_entered ? emit(&Ranks::is, Change::kUpdateAfter, Change::kInsert) : OkStatus();
  }

  // A migration leaves the tags in the map as they are, so an item's own place may not be where its row is looked for.
  std::string_view PlaceOfRow(const MapItem* item) {
    return bytes_(SortedRowKeys::SortKeyOf(item), item_keys_.TagOf(item->value()));
  }

  Status CutBack() {
    if (reserve_) reserve_->SetFence(SortedRowKeys::PlaceOf(cut_));
    return Walk(cut_, [&](StateMap::Iterator& item) {
      if (reserve_) WEIR_RETURN_IF_ERROR(reserve_->Add({PlaceOfRow(*item), (*item)->value()}));
      item = table_.Erase(map(), item);
      return OkStatus();
    });
  }

  // Moves the fence behind the places of all rows that are in the map.
  Status FenceInTies() {
    if (reserve_->fence().empty()) return OkStatus();
    cut_ = SortedRowKeys::SortKeyAt(reserve_->fence());
    return Walk(cut_, [&](StateMap::Iterator& item) {
      if (const std::string_view place = PlaceOfRow(*item); place > reserve_->fence()) reserve_->SetFence(place);
      ++item;
      return OkStatus();
    });
  }

  Status EmitFinal(std::string_view sort_key, std::string_view row, Output& out) {
    return IsShown(after_.Next(sort_key)) ? EmitRow(Change::kInsert, row, after_.rank(), out) : OkStatus();
  }

  Status EmitRow(Change change, std::string_view row, int64_t rank, Output& out) {
    return spec_.emit_rank() ? emitter_.Add(out, change, row, EncodedBigInt(rank)) : emitter_.Add(out, change, row);
  }

  OperatorContext& context_;
  const v1::RankSpec& spec_;
  const bool shows_changes_;
  const bool expires_;
  const SortKeyEncoder order_;
  MapState& table_;
  // Only if rows can be retracted.
  std::optional<Reserve> reserve_;
  std::optional<PackedTops> tops_;
  std::optional<AttachedWindows> windows_;
  TimerState* timers_;
  SortedRowKeys item_keys_;
  RowEmitter emitter_;
  Concatenator bytes_;

  // Of the batch.
  Keys keys_;
  RowsByKey by_key_;
  ByteRows sort_keys_;
  // The rows that may matter, key by key, and where those of each key end. `rows_` and `places_` follow them.
  std::vector<uint32_t> candidates_;
  std::vector<size_t> candidate_ends_;
  ByteRows rows_;
  ByteRows places_;
  // For each key, whether its top is to be walked. With a reserve, those keys are `top_keys_`.
  std::vector<bool> settles_;
  Keys top_keys_{1};
  int64_t first_new_ = 0;

  // Added to tops that are long or on disk, since one of those was last cut back.
  size_t unsettled_rows_ = 0;

  FoundMaps maps_;
  const Keys* map_keys_ = nullptr;
  bool finds_singly_ = false;
  Keys one_key_{1};
  // The key whose turn it is, among `map_keys_` and in `maps_`.
  size_t key_ = 0;
  size_t slot_ = 0;

  // Of that key. Retracted items are known by their sequence numbers, which outlast their views.
  absl::flat_hash_set<int64_t> retracted_;
  ByteRows retracted_keys_;
  // Only if ties are skipped.
  ByteRows changed_keys_;
  std::vector<std::string_view> sorted_changes_;
  // The row that was last looked for in vain, as it may come thousands of times.
  std::optional<std::string_view> missing_;
  bool has_refilled_ = false;
  std::string cut_;
  Ranker before_;
  Ranker after_;
};

StatusOr<Reserve> MakeReserve(OperatorContext& context, const TableDescriptor& ranked) {
  WEIR_ASSIGN_OR_RETURN(Reserve reserve, Reserve::Make(context, {.key_type = ranked.key_type,
                                                                 .layout = ranked.layout,
                                                                 .ttl = ranked.ttl,
                                                                 .keeps_rows = !context.spec.rank().only_rises()}));
  if (!context.rows_were_migrated) return reserve;
  const SortedRowKeys item_keys(context.state, /*retracts=*/true);
  // Rows in the map that tie with a fence may now have any tag.
  WEIR_RETURN_IF_ERROR(reserve.PlaceAnew([&](const Reserve::Entry& entry, bool is_fence, Buffer& place) {
    place.Append(SortedRowKeys::SortKeyAt(entry.place));
    place.Append(is_fence ? OrderedBytes(INT64_MAX) : item_keys.TagOf(entry.row));
  }));
  return reserve;
}

}  // namespace

OperatorOr MakeRank(OperatorContext& context) {
  const v1::RankSpec& spec = context.spec.rank();
  if (spec.first() < 1 || spec.last() < spec.first()) return InvalidArgument("malformed job graph: no rank is kept");
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  const bool retracts = context.spec.inputs(0).updating();
  if (retracts && spec.has_window())
    return InvalidArgument("malformed job graph: a Top-N in windows takes no retractions");
  const Type& input = context.input_types[0];
  std::vector<Field> fields(input.fields().begin(), input.fields().end());
  if (spec.emit_rank()) fields.push_back({"rank", Type::BigInt()});
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  Rank::Parts parts;
  WEIR_ASSIGN_OR_RETURN(parts.order, SortKeyEncoder::Make(spec.order(), input));
  const StateLayout::Parts key = spec.has_window() ? part::KeysAndWindow(key_type) : std::vector{part::Keys(key_type)};
  const TableDescriptor ranked = {kRankedTable, parts.order.Describe(key_type), SortedRowKeys::LayoutOf(key, input),
                                  context.spec.state_ttl_ms()};
  WEIR_ASSIGN_OR_RETURN(parts.table, context.state.DeclareMaps(ranked));
  if (retracts) {
    WEIR_ASSIGN_OR_RETURN(parts.reserve, MakeReserve(context, ranked));
    WEIR_ASSIGN_OR_RETURN(parts.tops, PackedTops::Make(context.state, ranked));
  }
  if (spec.has_window()) {
    WEIR_ASSIGN_OR_RETURN(parts.windows, AttachedWindows::Make(context, 0, spec.window(), SpanOf(spec.keys())));
    WEIR_ASSIGN_OR_RETURN(parts.timers, context.state.DeclareTimers("window-ends", key_type, StateLayout{.key = key}));
  }
  return std::make_unique<Rank>(context, std::move(parts));
}

}  // namespace weir
