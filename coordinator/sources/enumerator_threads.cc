#include "coordinator/sources/enumerator_threads.h"

#include "common/base/cancel.h"
#include "common/base/log.h"

namespace weir {
namespace {

std::string LaneOf(const SourceId& source) {
  const v1::Attempt& attempt = source.attempt;
  return fmt::format("{} {} {} {}", attempt.job_id(), attempt.number(), attempt.pipeline(), source.op);
}

}  // namespace

void EnumeratorThreads::Start(EnumeratorTurn turn) {
  const std::string lane = LaneOf(turn.source);
  lanes_.Post(lane, [this, turn = std::move(turn)] { done_(turn, Run(turn)); });
}

void EnumeratorThreads::Start(RetireEnumerator retirement) {
  lanes_.Post(LaneOf(retirement.source), [enumerator = std::move(retirement.enumerator)] {});
}

StatusOr<Handout> EnumeratorThreads::Run(const EnumeratorTurn& turn) {
  std::stop_source either;
  const auto stop = [&either] { either.request_stop(); };
  const std::stop_callback with_attempt(turn.stop, stop);
  const std::stop_callback with_coordinator(closing_.get_token(), stop);
  const CancelScope cancel_scope(either.get_token());
  const LogScope log_scope(turn.source.attempt.job_id());
  return turn.enumerator->Poll(turn.news);
}

}  // namespace weir
