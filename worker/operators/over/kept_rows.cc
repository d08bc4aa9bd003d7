#include "worker/operators/over/kept_rows.h"

#include <algorithm>
#include <utility>

#include "common/base/cancel.h"

namespace weir {
namespace {

// A frame of so many rows is read whole, as marks would save nothing.
constexpr int64_t kShortFrame = 48;
constexpr size_t kKeysPerRound = 4096;

KeptRows::Mode ModeOf(const OverFunctions& functions) {
  const v1::OverSpec::Frame& frame = functions.frame();
  if (functions.aggregates().calls().empty() || functions.Uses(FrameMethod::kGather)) return KeptRows::Mode::kWhole;
  if (!frame.has_lower()) return KeptRows::Mode::kRunning;
  const bool is_short =
      frame.lower() == 0 || (frame.rows() && frame.lower() >= -kShortFrame && !functions.Uses(FrameMethod::kSlide));
  return is_short ? KeptRows::Mode::kWhole : KeptRows::Mode::kSliding;
}

}  // namespace

KeptRows::KeptRows(OperatorContext& context, const OverFunctions& functions, DistinctFrames& distinct)
    : context_(&context),
      functions_(&functions),
      distinct_(&distinct),
      mode_(ModeOf(functions)),
      lag_(functions.longest_lag()),
      by_key_(context.key_group_count),
      wanted_(context.key_group_count) {}

StatusOr<KeptRows> KeptRows::Make(OperatorContext& context, const Type& key_type, const OverFunctions& functions,
                                  DistinctFrames& distinct) {
  KeptRows kept(context, functions, distinct);
  const Millis ttl = context.spec.state_ttl_ms();
  const StateLayout::Part folds = part::Opaque(functions.aggregates().state_type());
  const StateLayout of_rows = {.key = {part::Keys(key_type)},
                               .item_key = {part::Number()},
                               .value = {part::Number(), part::Row(context.input_types[0])},
                               .note = folds,
                               .input = 0};
  WEIR_ASSIGN_OR_RETURN(kept.table_, context.state.DeclareMaps({"recent-rows", key_type, of_rows, ttl}));
  if (kept.mode_ == Mode::kSliding && functions.Uses(FrameMethod::kMerge)) {
    const StateLayout of_marks = {.key = of_rows.key, .item_key = {part::Number()}, .value = {folds}};
    WEIR_ASSIGN_OR_RETURN(kept.marks_, context.state.DeclareMaps({"marks", key_type, of_marks, ttl}));
  }
  return kept;
}

void KeptRows::Begin(const Keys& keys, const Batch& batch, std::span<const Millis> times) {
  by_key_.Build(keys);
  batch_ = batch;
  batch_times_ = times;
  if (keeps_rows()) EncodeRows(batch.columns, batch.size, encoded_);
  for (uint32_t key = 0; key < by_key_.size(); ++key) work_.push_back({key});
}

Status KeptRows::BeginClosing(const Keys& keys, Millis time, absl::FunctionRef<void(size_t, Millis)> stays_open) {
  by_key_.Build(keys);
  batch_ = {};
  WEIR_RETURN_IF_ERROR(table_->Find(by_key_.keys(), Access::kRead, maps_));
  for (uint32_t key = 0; key < by_key_.size(); ++key) {
    const StateMap& map = *maps_[key];
    const auto last = std::prev(map.end());
    if (last != map.end() && !(*last)->key().empty() && TimeOf(*last) >= time) {
      stays_open(key, TimeOf(*last));
    } else {
      work_.push_back({key});
    }
  }
  return OkStatus();
}

StatusOr<bool> KeptRows::NextRound(size_t most_rows) {
  const bool follows_round = !runs_.empty();
  runs_.clear();
  if (work_.empty() && unready_.empty()) return false;
  if (follows_round) WEIR_RETURN_IF_ERROR(context_->state.Maintain());
  while (runs_.empty()) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    for (const auto& [work, lacks] : std::exchange(unready_, {})) {
      WEIR_RETURN_IF_ERROR(Summarize(work.key, lacks));
      WEIR_RETURN_IF_ERROR(context_->state.Maintain());
      work_.push_back(work);
    }
    WEIR_RETURN_IF_ERROR(LayOutRound(most_rows));
  }
  if (keeps_rows()) {
    std::vector<std::string_view> consumed = views_;
    rows_ = DecodeBatch(context_->input_types[0], consumed);
  } else {
    rows_ = batch_.Take(new_rows_);
  }
  return true;
}

Status KeptRows::LayOutRound(size_t most_rows) {
  wanted_.Clear();
  for (size_t i = 0; i < std::min({work_.size(), most_rows, kKeysPerRound}); ++i) wanted_.AddFrom(keys(), work_[i].key);
  WEIR_RETURN_IF_ERROR(table_->Find(wanted_, Access::kWrite, maps_));
  if (marks_ != nullptr) WEIR_RETURN_IF_ERROR(marks_->Find(wanted_, Access::kRead, mark_maps_));
  Truncate(0);
  new_rows_.clear();
  bytes_ = 0;
  for (size_t i = 0; i < wanted_.size() && (i == 0 || (new_rows_.size() < most_rows && !IsRoundFull())); ++i) {
    Work work = work_.front();
    work_.pop_front();
    Run run = {.key = work.key, .map = maps_[i], .marks = marks_ != nullptr ? mark_maps_[i] : nullptr};
    const Rows all = is_closing() ? Rows() : by_key_.rows(work.key);
    if (const Lacks lacks = LayOut(FirstRows(all.subspan(work.next), most_rows), run); lacks != Lacks::kNothing) {
      Truncate(run.lagged);
      unready_.emplace_back(work, lacks);
      continue;
    }
    runs_.push_back(run);
    work.next += run.end - run.first_new;
    if (is_closing() ? !run.closes : work.next < all.size()) work_.push_back(work);
  }
  return context_->state.status();
}

// Rows of one event time may be peers, and so stay together.
Rows KeptRows::FirstRows(Rows rows, size_t about) const {
  size_t count = std::min(rows.size(), about);
  if (context_->spec.over().order().empty()) return rows.first(count);
  while (count < rows.size() && batch_times_[rows[count]] == batch_times_[rows[count - 1]]) ++count;
  return rows.first(count);
}

KeptRows::Lacks KeptRows::LayOut(Rows fresh, Run& run) {
  run.lagged = views_.size();
  if (const Lacks lacks = ReadNote(run); lacks != Lacks::kNothing) return lacks;
  if (lag_ > 0) ReadLagged(*run.map);
  run.first_kept = run.head = views_.size();
  if (mode_ == Mode::kSliding) {
    if (const Lacks lacks = ReadHead(run, fresh); lacks != Lacks::kNothing) return lacks;
  } else if (keeps_frames()) {
    for (auto item = run.map->UpperBound(""); item != run.map->end(); ++item) Take(*item);
    run.window.size = std::ssize(views_) - run.head;
  }
  run.first_new = views_.size();
  int64_t sequence = context_->state.NextSequence(fresh.size());
  for (const uint32_t row : fresh) {
    views_.push_back(keeps_rows() ? encoded_[row] : "");
    times_.push_back(batch_times_[row]);
    sequences_.push_back(sequence++);
  }
  new_rows_.insert(new_rows_.end(), fresh.begin(), fresh.end());
  run.end = views_.size();
  run.closes = is_closing() && run.unread == 0;
  if (!keeps_frames() || run.closes) run.first_kept = run.end;
  return Lacks::kNothing;
}

KeptRows::Lacks KeptRows::ReadNote(Run& run) const {
  const auto first = run.map->begin();
  run.is_new = first == run.map->end() || !(*first)->key().empty();
  if (run.is_new) {
    if (mode_ == Mode::kSliding) run.window.first = run.window.generation = context_->state.NextSequence();
    return Lacks::kNothing;
  }
  run.counts = Load<RankCounts>((*first)->value().data());
  if (mode_ == Mode::kWhole) return Lacks::kNothing;
  run.noted = (*first)->value().substr(sizeof(RankCounts));
  // Release 0.1 kept only the rows of such frames.
  if (run.noted.empty()) return Lacks::kSummary;
  if (mode_ == Mode::kSliding) {
    run.window = Load<Window>(run.noted.data());
    run.noted.remove_prefix(sizeof(Window));
  }
  return Lacks::kNothing;
}

void KeptRows::ReadLagged(const StateMap& map) {
  auto first = map.end();
  for (size_t count = 0; count < lag_; ++count) {
    const auto earlier = std::prev(first);
    if (earlier == map.end() || (*earlier)->key().empty()) break;
    first = earlier;
  }
  for (; first != map.end(); ++first) Take(*first);
}

KeptRows::Lacks KeptRows::ReadHead(Run& run, Rows& fresh) {
  const v1::OverSpec::Frame& frame = functions_->frame();
  const StateMap& map = *run.map;
  auto item = map.LowerBound(OrderedBytes(run.window.first));
  // The oldest rows expire first, and the summaries would go on counting them. One in memory may linger when later
  // ones on disk, and the counts of their values, are gone.
  if (run.window.size > 0 &&
      (item == map.end() || SequenceOf(*item) != run.window.first || (*item)->expires_at <= table_->now())) {
    return Lacks::kSummary;
  }
  const auto unread = [&] { return item == map.end() ? 0 : run.window.size - (std::ssize(views_) - run.head); };

  if (frame.rows()) {
    for (; unread() > 0 && unread() + std::ssize(fresh) > -frame.lower(); ++item) Take(*item);
  } else {
    const auto start_of = [&](uint32_t row) { return SaturatingAdd(batch_times_[row], frame.lower()); };
    for (const Millis start = fresh.empty() ? kMaxTime : start_of(fresh.back()); unread() > 0 && TimeOf(*item) < start;
         ++item) {
      if (views_.size() > run.head && IsRoundFull()) {
        fresh = fresh.first(std::ranges::upper_bound(fresh, TimeOf(*item), {}, start_of) - fresh.begin());
        break;
      }
      Take(*item);
    }
  }
  run.first_kept = views_.size();

  if (marks_ != nullptr && unread() > 0 && !fresh.empty()) {
    const auto mark = run.marks->LowerBound((*item)->key());
    const bool has_mark = mark != run.marks->end();
    if (!has_mark && unread() > kShortFrame) return Lacks::kMarks;
    if (has_mark) run.marked = (*mark)->value();
    for (; unread() > 0 && (!has_mark || (*item)->key() < (*mark)->key()); ++item) Take(*item);
  }
  run.unread = unread();
  run.window.size = run.unread + (std::ssize(views_) - run.head);
  if (run.unread > 0) run.first_unread = SequenceOf(*item);
  return Lacks::kNothing;
}

void KeptRows::Take(const MapItem* item) {
  views_.push_back(RowOf(item));
  times_.push_back(TimeOf(item));
  sequences_.push_back(SequenceOf(item));
  bytes_ += item->value().size();
}

void KeptRows::Truncate(size_t size) {
  views_.resize(size);
  times_.resize(size);
  sequences_.resize(size);
}

void KeptRows::AddOwner(const Run& run, Keys& owners) const {
  owners.Add(keys().group(run.key), keys()[run.key], OrderedBytes(run.window.generation));
}

int64_t KeptRows::FirstLagged(const Run& run) const {
  const size_t fresh = run.end - run.first_new;
  const size_t earlier = std::min<size_t>(run.head - run.lagged, lag_ - std::min(lag_, fresh));
  if (earlier > 0) return sequences_[run.head - earlier];
  return std::min(lag_, fresh) > 0 ? sequences_[run.end - std::min(lag_, fresh)] : INT64_MAX;
}

void KeptRows::Keep(const Run& run, std::string_view folds) {
  Window window = run.window;
  window.size += int64_t{run.end - run.first_new} - (run.first_kept - run.head);
  window.first = run.first_kept == run.first_new && run.unread > 0 ? run.first_unread
                 : run.first_kept < run.end                        ? sequences_[run.first_kept]
                                                                   : context_->state.NextSequence();
  const int64_t first_needed = std::min(window.first, FirstLagged(run));
  const auto erase_before = [](MapState& table, StateMap& map, int64_t sequence) {
    for (auto item = map.UpperBound(""); item != map.end() && SequenceOf(*item) < sequence;)
      item = table.Erase(map, item);
  };
  if (keeps_rows()) erase_before(*table_, *run.map, first_needed);
  if (marks_ != nullptr) erase_before(*marks_, *run.marks, window.first);
  for (uint32_t row = run.first_new; row < run.end; ++row) {
    if (sequences_[row] >= first_needed)
      table_->Add(*run.map, OrderedBytes(sequences_[row]), item_(OrderedBytes(times_[row]), views_[row]));
  }
  run.closes ? table_->Erase(*run.map, std::string_view()) : PutNote(*run.map, run.counts, window, folds);
}

void KeptRows::PutNote(StateMap& map, RankCounts counts, const Window& window, std::string_view folds) {
  const std::string_view of_window(reinterpret_cast<const char*>(&window),
                                   mode_ == Mode::kSliding ? sizeof(window) : 0);
  table_->Put(map, "", item_(counts.bytes(), of_window, folds));
}

}  // namespace weir
