#include <algorithm>
#include <optional>
#include <vector>

#include "common/base/options/option_list.h"
#include "common/base/quantities.h"
#include "common/base/time_zone.h"
#include "common/data/far_ahead.h"
#include "common/data/type_proto.h"
#include "coordinator/diagnosis/event_time.h"
#include "coordinator/diagnosis/finders.h"

namespace weir {
namespace {

using Finding = v1::Finding;
using Laggard = v1::OperatorMetrics::Laggard;

// How long a split may be quiet while others are ahead of it, and how long all may be while rows wait for time.
constexpr Millis kQuietWhileBehind = 5000;
constexpr Millis kQuietAltogether = 15'000;

Millis TimeOf(const Laggard& split) { return split.has_watermark() ? split.watermark() : kMinTime; }

class TimeDiagnosis {
 public:
  TimeDiagnosis(const v1::JobGraph& graph, Millis wall, v1::JobStatus& status)
      : graph_(graph), roles_(EventTimeRoles(graph)), wall_(wall), status_(status) {}

  void Run() {
    for (int index = 0; index < graph_.operators_size(); ++index) {
      if (!SpecOf(index).source().has_watermark() || !roles_[index].matters) continue;
      if (Runs(status_)) FindStalledWatermark(index);
      FindWatermarkAhead(index);
    }
  }

 private:
  // Of a source: what it feeds, and the sources that it meets there, itself included.
  struct Surroundings {
    // An operator whose state waits for the watermark.
    std::optional<int> waiting;
    // The furthest that any split has come, and the least far of those that hold time back.
    Millis leading = kMinTime;
    Millis trailing = kMaxTime;
  };

  const v1::Operator& SpecOf(int index) const { return graph_.operators(index); }
  const v1::OperatorStatus& Op(int index) const { return status_.operators(index); }

  void Add(Finding::Kind kind, int index, std::string message) { AddFinding(kind, index, std::move(message), status_); }

  Surroundings Survey(int source) const {
    Surroundings around;
    std::vector<bool> joined(graph_.operators_size());
    joined[source] = true;
    for (int index = source; index < graph_.operators_size(); ++index) {
      for (const v1::Edge& edge : SpecOf(index).inputs()) joined[index] = joined[index] || joined[edge.from()];
      if (joined[index] && !around.waiting && roles_[index].waits && Op(index).state_entries() > 0)
        around.waiting = index;
    }
    for (int index = graph_.operators_size(); index-- > 0;) {
      if (!joined[index]) continue;
      for (const v1::Edge& edge : SpecOf(index).inputs()) joined[edge.from()] = true;
      for (const v1::SubtaskStatus& subtask : Op(index).subtasks()) {
        const v1::OperatorMetrics& totals = subtask.totals();
        if (totals.has_leading_watermark()) around.leading = std::max(around.leading, totals.leading_watermark());
        if (totals.has_laggard()) around.trailing = std::min(around.trailing, TimeOf(totals.laggard()));
      }
    }
    return around;
  }

  void FindStalledWatermark(int index) {
    const Laggard* laggard = nullptr;
    for (const v1::SubtaskStatus& subtask : Op(index).subtasks()) {
      const Laggard& own = subtask.totals().laggard();
      if (subtask.totals().has_laggard() && (laggard == nullptr || TimeOf(own) < TimeOf(*laggard))) laggard = &own;
    }
    if (laggard == nullptr || laggard->quiet_ms() < kQuietWhileBehind) return;
    const Surroundings around = Survey(index);
    if (around.trailing < TimeOf(*laggard)) return;
    const std::string cause = fmt::format(
        "{} {}, because {} has had no rows for {}", Op(index).name(),
        laggard->has_watermark() ? "holds event time at " + WatermarkText(laggard->watermark()) : "has no watermark",
        laggard->name(), ElapsedText(laggard->quiet_ms()));
    if (around.leading > TimeOf(*laggard)) {
      Add(Finding::WATERMARK_STALLED, index,
          fmt::format("{}, while other input is at {}: {} '{}' so that time moves on without it.", cause,
                      WatermarkText(around.leading), SpecOf(index).source().idle_timeout_ms() != 0 ? "lower" : "set",
                      opt::kSourceIdleTimeout.key));
    } else if (around.waiting && laggard->quiet_ms() >= kQuietAltogether) {
      Add(Finding::WATERMARK_STALLED, index,
          fmt::format("{}, and {} emits what it holds only once later rows come: send some, or end the input with "
                      "`weir stop --drain {}`.",
                      cause, Op(*around.waiting).name(), status_.id()));
    }
  }

  // A TIMESTAMP without a zone may as well be in the job's as in UTC.
  Millis ClockOf(const v1::Operator& source) const {
    const StatusOr<Type> row = TypeFromProto(source.output_type());
    const uint32_t column = source.source().time_column();
    const auto name = graph_.options().find(std::string(opt::kLocalTimeZone.key));
    if (!row.ok() || column >= row->fields().size() || row->child(column).id() != TypeId::kTimestamp ||
        name == graph_.options().end()) {
      return wall_;
    }
    return std::max(wall_, TimeZone::Load(name->second).value_or(TimeZone()).ToWallClock(wall_, 1000));
  }

  void FindWatermarkAhead(int index) {
    const v1::OperatorStatus& op = Op(index);
    Millis furthest = op.has_watermark() && op.watermark() != kMaxTime ? op.watermark() : kMinTime;
    for (const v1::SubtaskStatus& subtask : op.subtasks()) {
      const v1::OperatorMetrics& totals = subtask.totals();
      if (totals.has_leading_watermark()) furthest = std::max(furthest, totals.leading_watermark());
    }
    if (furthest <= wall_ + kFarAhead) return;
    const Millis clock = ClockOf(SpecOf(index));
    if (furthest <= clock + kFarAhead) return;
    const v1::OperatorMetrics::Leap& leap = TallyOf(status_, index).highest().leap();
    const bool knows_row = leap.watermark() > clock + kFarAhead && leap.watermark() <= furthest;
    Add(Finding::WATERMARK_AHEAD, index,
        fmt::format(
            "{} has a watermark of {}, which is {} ahead of the clock{}, so rows with today's times can be late: "
            "check the column's unit and time zone, or let the table's WATERMARK give NULL for such times. As a "
            "watermark never goes back, then start the job from before that row.",
            op.name(), WatermarkText(furthest), ElapsedText(furthest - clock),
            knows_row ? ", because of the row " + leap.row() : ""));
  }

  const v1::JobGraph& graph_;
  const std::vector<EventTimeRole> roles_;
  const Millis wall_;
  v1::JobStatus& status_;
};

}  // namespace

void FindTimeTrouble(const v1::JobGraph& graph, Millis wall, v1::JobStatus& status) {
  TimeDiagnosis(graph, wall, status).Run();
}

}  // namespace weir
