// Lookups in outside systems, many at a time. See Stream::Lookup.
#pragma once

#include <exception>
#include <functional>
#include <utility>

#include "weir/types.h"

namespace weir::inline sdk {

struct LookupOptions {
  // Results leave in the order of their rows. Otherwise they leave as they come, but none crosses a watermark.
  bool ordered = true;
  // The most lookups that a subtask has under way. It then holds its input back.
  size_t capacity = 100;
  // A lookup that takes longer restarts the job.
  Duration timeout = std::chrono::seconds(60);
};

// Ends one lookup, from any thread. Only the first call counts, and it does no harm after the job has ended.
template <typename Out>
class Reply {
 public:
  explicit Reply(std::function<void(Out*, const std::exception_ptr&)> end) : end_(std::move(end)) {}

  void Send(Out result) const { end_(&result, nullptr); }
  // The row gives no result.
  void Skip() const { end_(nullptr, nullptr); }
  // As if the operator had thrown it.
  void Fail(const std::exception_ptr& error) const { end_(nullptr, error); }

 private:
  std::function<void(Out*, const std::exception_ptr&)> end_;
};

}  // namespace weir::inline sdk
