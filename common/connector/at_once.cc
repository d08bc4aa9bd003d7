#include "common/connector/at_once.h"

#include <exception>
#include <string>
#include <vector>

#include "common/base/cancel.h"
#include "common/base/executor.h"

namespace weir {

Status ForEachAtOnce(size_t count, const std::function<Status(size_t)>& work) {
  constexpr size_t kMostThreads = 16;
  if (count == 1) return work(0);
  std::vector<Status> outcomes(count);
  Executor executor;
  for (size_t index = 0; index < count; ++index) {
    executor.Post(std::to_string(index % kMostThreads), [&, index, token = CancelToken()] {
      const CancelScope scope(token);
      try {
        outcomes[index] = work(index);
      } catch (const std::exception& error) {
        outcomes[index] = Internal("{}", error.what());
      }
    });
  }
  executor.Drain();
  for (const Status& outcome : outcomes) WEIR_RETURN_IF_ERROR(outcome);
  return OkStatus();
}

}  // namespace weir
