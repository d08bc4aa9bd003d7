#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/cancel.h"
#include "worker/operators/match/match_rows.h"
#include "worker/operators/match/pattern.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/event_time_order.h"

namespace weir {
namespace {

// In order of their first rows, and then of preference.
using PartialMatches = std::vector<PartialMatch>;

// A key's note holds its partial matches. Positions count back from the end of its rows, which a time to live leaves
// alone.
void WriteMatches(const PartialMatches& matches, uint32_t end, std::string& note) {
  note.clear();
  for (const PartialMatch& match : matches) {
    PutFixed(note, match.complete);
    PutFixed(note, end - match.end);
    PutFixed(note, static_cast<uint32_t>(match.starts.size()));
    for (const uint32_t start : match.starts) PutFixed(note, end - start);
  }
}

PartialMatches ReadMatches(std::string_view note, const MatchRows::Run& run) {
  PartialMatches matches;
  for (ByteReader reader(note); !reader.rest().empty();) {
    PartialMatch match;
    match.complete = reader.Fixed<uint8_t>() != 0;
    match.end = run.first_new - reader.Fixed<uint32_t>();
    match.starts.resize(reader.Fixed<uint32_t>());
    for (uint32_t& start : match.starts) start = run.first_new - reader.Fixed<uint32_t>();
    if (match.first() >= run.first && match.first() < run.first_new) matches.push_back(std::move(match));
  }
  return matches;
}

// Of the matches that begin at one row, the first to be complete wins.
void KeepFirstCompletions(PartialMatches& matches) {
  for (auto first = matches.begin(); first != matches.end();) {
    const auto end =
        std::find_if(first, matches.end(), [&](const PartialMatch& match) { return match.first() != first->first(); });
    const auto winner = std::ranges::find_if(first, end, &PartialMatch::complete);
    if (winner != end) std::iter_swap(first, winner);
    first = winner != end ? matches.erase(first + 1, end) : end;
  }
}

// Whether the MATCH_ROWTIME() of a match that is still to be emitted can lie behind the watermark. A match of varying
// length may wait after its last row, for a row that ends it or for an earlier match.
bool RowTimeLags(const v1::MatchSpec& spec) {
  if (spec.order().empty()) return false;
  const auto is_row_time = [&](const v1::MatchSpec::Reference& reference) {
    return reference.kind() == v1::MatchSpec::Reference::LAST && !reference.has_variable() &&
           reference.column() == spec.order(0).column();
  };
  const auto varies = [](const v1::MatchSpec::Variable& variable) {
    return !variable.has_max_count() || variable.max_count() != variable.min_count();
  };
  return std::any_of(spec.references().begin(), spec.references().end(), is_row_time) &&
         std::any_of(spec.variables().begin(), spec.variables().end(), varies);
}

// Goes in rounds, each of which gives every key its next row, so that conditions are tested for all keys at once.
class Match final : public Operator {
 public:
  Match(OperatorContext& context, Pattern pattern, MatchRows rows, TimerState& timers, TimerState* holds)
      : context_(context),
        spec_(context.spec.match()),
        row_time_lag_(RowTimeLags(spec_) ? spec_.within_ms() : 0),
        pattern_(std::move(pattern)),
        rows_(std::move(rows)),
        timers_(timers),
        holds_(holds),
        keys_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    times_.assign(batch.size, WallMillis());
    if (!spec_.order().empty()) WEIR_RETURN_IF_ERROR(EventTimes(batch.column(spec_.order(0).column()), times_));
    keys_.Encode(batch, SpanOf(spec_.keys()));
    WEIR_RETURN_IF_ERROR(rows_.Begin(keys_, batch, times_));
    std::vector<uint32_t> active;
    while (rows_.has_more_keys()) {
      WEIR_RETURN_IF_ERROR(LoadWave());
      FirstRowNumbers(partials_.size(), active);
      for (uint32_t round = 0; !active.empty(); ++round) {
        WEIR_RETURN_IF_ERROR(RunRound(active, round));
        std::erase_if(active,
                      [&](uint32_t key) { return rows_.runs()[key].first_new + round + 1 == rows_.runs()[key].end; });
      }
      WEIR_RETURN_IF_ERROR(EmitAndStore(out));
    }
    return OkStatus();
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    if (spec_.order().empty() && watermark != kMaxTime) return OkStatus();
    WEIR_RETURN_IF_ERROR(ExpireUpTo(watermark, out));
    return holds_ != nullptr && watermark != kMaxTime ? FindEarliestHold(watermark) : OkStatus();
  }
  Millis OutputWatermark(Millis watermark) const override {
    if (holds_ != nullptr) return std::min(watermark, SaturatingAdd(holds_->earliest(), -1));
    return SaturatingAdd(watermark, -row_time_lag_);
  }
  Millis NextWakeUp() const override { return spec_.order().empty() ? timers_.earliest() : kMaxTime; }
  Status WakeUp(Millis now, Output& out) override { return ExpireUpTo(now, out); }

 private:
  static constexpr size_t kMostPartialMatches = 100'000;

  Status LoadWave() {
    partials_.clear();
    rows_.BeginWave();
    do {
      WEIR_ASSIGN_OR_RETURN(const std::string_view note, rows_.AddKey());
      PartialMatches& matches = partials_.emplace_back(ReadMatches(note, rows_.runs().back()));
      ChooseWanted(matches, rows_.runs().back());
      WEIR_ASSIGN_OR_RETURN(const bool has_all, rows_.Load(wanted_));
      if (!has_all) matches.clear();
    } while (rows_.has_more_keys() && !rows_.IsFull());
    rows_.EndLoading();
    for (size_t key = 0; holds_ != nullptr && key < partials_.size(); ++key) {
      if (const Millis hold = HoldOf(partials_[key]); hold != kMaxTime)
        holds_->Remove(hold, rows_.group(key), rows_.bytes_of_key(key));
    }
    return OkStatus();
  }

  // Of a long run of kept rows, only those near the bounds of the matches' variables are loaded.
  void ChooseWanted(const PartialMatches& matches, const MatchRows::Run& run) {
    wanted_.clear();
    if (matches.empty()) return;
    const uint32_t first = matches[0].first();
    if (!pattern_.reach() || run.first_new - first <= context_.batch_rows) {
      wanted_.push_back({first, run.first_new - first});
      return;
    }
    const auto want_around = [&](uint32_t bound) {
      const uint32_t start = bound - std::min(*pattern_.reach(), bound - first);
      wanted_.push_back({start, bound - start + std::min(*pattern_.reach(), run.first_new - bound)});
    };
    for (const PartialMatch& match : matches) {
      std::ranges::for_each(match.starts, want_around);
      want_around(match.end);
    }
    std::ranges::sort(wanted_, {}, &Range::offset);
  }

  // The earliest MATCH_ROWTIME() of the matches that may be emitted with no further row. Others end after the
  // watermark.
  Millis HoldOf(const PartialMatches& matches) const {
    Millis earliest = kMaxTime;
    for (const PartialMatch& match : matches) {
      if (pattern_.CanEnd(match)) earliest = std::min(earliest, rows_.TimeAt(match.end - 1));
    }
    return earliest;
  }

  void Hold(size_t key) {
    if (const Millis hold = HoldOf(partials_[key]); hold != kMaxTime)
      holds_->Add(hold, rows_.group(key), rows_.bytes_of_key(key));
  }

  // Makes the earliest hold exact: those that were removed linger, and a time to live may have taken a key's rows.
  Status FindEarliestHold(Millis watermark) {
    std::vector<Millis> taken;
    do {
      WEIR_RETURN_IF_ERROR(CheckCancelled());
      WEIR_RETURN_IF_ERROR(holds_->TakeDue(watermark, 1, keys_, taken));
      if (taken.empty()) break;
      WEIR_RETURN_IF_ERROR(rows_.Begin(keys_, {}, {}));
      WEIR_RETURN_IF_ERROR(LoadWave());
      Hold(0);
    } while (HoldOf(partials_[0]) != taken[0]);
    return OkStatus();
  }

  Status RunRound(Rows active, uint32_t round) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    attempts_.clear();
    for (const uint32_t key : active) {
      const uint32_t row = rows_.runs()[key].first_new + round;
      PartialMatches& matches = partials_[key];
      WEIR_RETURN_IF_ERROR(Expire(matches, rows_.TimeAt(row)));
      matches.push_back({.starts = {row}, .end = row});
      for (const PartialMatch& match : matches) {
        if (match.complete) continue;
        for (auto [variable, end] = pattern_.NextVariables(match); variable < end; ++variable)
          attempts_.push_back(match.Extended(variable));
      }
    }
    WEIR_RETURN_IF_ERROR(pattern_.Test(rows_, attempts_, passed_));
    size_t next_attempt = 0;
    for (const uint32_t key : active) {
      survivors_.clear();
      for (PartialMatch& match : partials_[key])
        match.complete ? survivors_.push_back(std::move(match)) : Advance(match, next_attempt);
      KeepFirstCompletions(survivors_);
      partials_[key].swap(survivors_);
      if (partials_[key].size() > kMostPartialMatches) {
        return InvalidArgument("one partition has more than {} partial matches; narrow the conditions, or add WITHIN",
                               kMostPartialMatches);
      }
      WEIR_RETURN_IF_ERROR(Release(partials_[key]));
    }
    return OkStatus();
  }

  // Adds to the survivors what the match's attempts have made of it.
  void Advance(PartialMatch& match, size_t& next_attempt) {
    bool taken_greedily = false;
    for (auto [variable, end] = pattern_.NextVariables(match); variable < end; ++variable, ++next_attempt) {
      if (taken_greedily || passed_[next_attempt] == 0) continue;
      taken_greedily = pattern_.IsGreedy(variable);
      if (variable == match.current() && !pattern_.HasRoom(match)) continue;
      PartialMatch& longer = survivors_.emplace_back(std::move(attempts_[next_attempt]));
      longer.complete = pattern_.MustEnd(longer);
    }
    match.complete = !taken_greedily && pattern_.CanEnd(match);
    if (match.complete) survivors_.push_back(std::move(match));
  }

  Millis DeadlineOf(const PartialMatch& match) const {
    constexpr Millis kEndOfInput = kMaxTime - 1;
    return spec_.within_ms() > 0 ? std::min(SaturatingAdd(rows_.TimeAt(match.first()), spec_.within_ms()), kEndOfInput)
                                 : kEndOfInput;
  }

  // Ends the matches that no row at `now` or later can join.
  Status Expire(PartialMatches& matches, Millis now) {
    if (matches.empty() || DeadlineOf(matches[0]) > now) return OkStatus();
    for (PartialMatch& match : matches)
      match.complete = match.complete || (DeadlineOf(match) <= now && pattern_.CanEnd(match));
    std::erase_if(matches, [&](const PartialMatch& match) { return !match.complete && DeadlineOf(match) <= now; });
    return Release(matches);
  }

  // Lets out the complete matches that began no later than any other, and skips what they rule out.
  Status Release(PartialMatches& matches) {
    while (!matches.empty()) {
      const auto winner = std::ranges::find_if(
          matches, [&](const PartialMatch& match) { return match.complete || match.first() != matches[0].first(); });
      if (winner == matches.end() || winner->first() != matches[0].first()) break;
      WEIR_ASSIGN_OR_RETURN(const uint32_t resume, pattern_.ResumeAt(found_.emplace_back(*winner)));
      std::erase_if(matches, [&](const PartialMatch& match) { return match.first() < resume; });
    }
    return OkStatus();
  }

  Status ExpireUpTo(Millis now, Output& out) {
    return FireDueTimers(context_, timers_, now, [&](const Keys& keys) {
      WEIR_RETURN_IF_ERROR(rows_.Begin(keys, {}, {}));
      while (rows_.has_more_keys()) {
        WEIR_RETURN_IF_ERROR(LoadWave());
        for (PartialMatches& matches : partials_) WEIR_RETURN_IF_ERROR(Expire(matches, now));
        if (now == kMaxTime) partials_.assign(partials_.size(), {});
        WEIR_RETURN_IF_ERROR(EmitAndStore(out));
      }
      return OkStatus();
    });
  }

  Status EmitAndStore(Output& out) {
    for (std::span<const PartialMatch> rest = found_; !rest.empty();) {
      const size_t count = std::min(rest.size(), context_.batch_rows);
      WEIR_ASSIGN_OR_RETURN(const Batch output, pattern_.Measure(rows_, rest.first(count)));
      WEIR_RETURN_IF_ERROR(out.Emit(output));
      rest = rest.subspan(count);
    }
    found_.clear();
    for (size_t key = 0; key < partials_.size(); ++key) {
      const PartialMatches& matches = partials_[key];
      const uint32_t end = rows_.runs()[key].end;
      WriteMatches(matches, end, note_);
      WEIR_RETURN_IF_ERROR(rows_.Keep(key, matches.empty() ? end : matches[0].first(), note_));
      const auto could_be_emitted = [&](const PartialMatch& match) { return pattern_.CanEnd(match); };
      if (!matches.empty() && (spec_.within_ms() > 0 || std::ranges::any_of(matches, could_be_emitted))) {
        timers_.Add(DeadlineOf(matches[0]), rows_.group(key), rows_.bytes_of_key(key));
      }
      if (holds_ != nullptr) Hold(key);
    }
    return OkStatus();
  }

  OperatorContext& context_;
  const v1::MatchSpec& spec_;
  const Millis row_time_lag_;
  Pattern pattern_;
  MatchRows rows_;
  TimerState& timers_;
  // Where no WITHIN bounds the lag: each key at its HoldOf, which the output's watermark must not reach.
  TimerState* holds_;
  Keys keys_;
  std::vector<Millis> times_;
  std::vector<Range> wanted_;
  // For each key of the wave.
  std::vector<PartialMatches> partials_;
  PartialMatches attempts_;
  std::vector<uint8_t> passed_;
  PartialMatches survivors_;
  PartialMatches found_;
  std::string note_;
};

}  // namespace

OperatorOr MakeMatch(OperatorContext& context) {
  const v1::MatchSpec& spec = context.spec.match();
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  WEIR_ASSIGN_OR_RETURN(Pattern pattern, Pattern::Make(context));
  WEIR_ASSIGN_OR_RETURN(
      MatchRows rows,
      MatchRows::Make(context, key_type, Type::Row(std::vector<Field>(spec.variables_size(), {"start", Type::Int()}))));
  WEIR_ASSIGN_OR_RETURN(TimerState* const timers, context.state.DeclareTimers("deadlines", key_type));
  TimerState* holds = nullptr;
  if (RowTimeLags(spec) && spec.within_ms() == 0) {
    WEIR_ASSIGN_OR_RETURN(holds, context.state.DeclareTimers("undecided-times", key_type));
  }
  auto match = std::make_unique<Match>(context, std::move(pattern), std::move(rows), *timers, holds);
  if (spec.order().empty()) return match;
  WEIR_ASSIGN_OR_RETURN(SortKeyEncoder order, SortKeyEncoder::Make(spec.order(), context.input_types[0]));
  return InEventTimeOrder(context, {SpanOf(spec.keys()), spec.order(0).column(), std::move(order)}, std::move(match));
}

}  // namespace weir
