// Lookups that are under way are part of a checkpoint, and start again after a restore.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "weir/detail/state_cells.h"
#include "weir/lookup.h"

namespace weir::inline sdk {
namespace detail {

// The part that other threads share with the operator, and that may outlive it.
class LookupDesk {
 public:
  LookupDesk(abi::Host& host, size_t most_threads);
  LookupDesk(const LookupDesk&) = delete;
  LookupDesk& operator=(const LookupDesk&) = delete;
  // The operator is gone. Threads end when their work does.
  ~LookupDesk();

  struct Shared;
  [[nodiscard]] const std::shared_ptr<Shared>& shared() const { return shared_; }
  // Runs `change` under the lock, and wakes the operator.
  static void Post(Shared& shared, const std::function<void()>& change);
  // Runs `look` under the lock, and forgets what has been posted.
  void Inspect(const std::function<void()>& look);
  [[nodiscard]] bool HasNews() const;
  // Returns when something is posted, or after a moment.
  void Await();
  // On a thread of the desk's own.
  void Run(std::function<void()> work);

 private:
  std::shared_ptr<Shared> shared_;
};

// A function that blocks runs on the desk's threads, which all share it. One that takes a Reply runs on the subtask's.
template <typename In, typename Out, typename Function>
class LookupOperator final : public Runtime {
 public:
  LookupOperator(abi::Host& engine, const Step& step, const Function& function, LookupOptions options)
      : Runtime(engine, step), function_(std::make_shared<Function>(function)), options_(options) {
    OpenFunction(*function_, *this);
  }

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    Resume();
    ForEachRow(reader_, rows, [&](const In& record) { Start(record, time); });
    Release();
  }

  void OnWatermark(int64_t watermark) override {
    Resume();
    if (!queue_.empty() && !queue_.back().lookup) queue_.pop_back();
    queue_.push_back({nullptr, watermark, 0});
    Release();
  }

  [[nodiscard]] int64_t NextWakeUp() const override { return !resumed_ || desk_.HasNews() ? 0 : deadline_; }

  void WakeUp() override {
    Resume();
    Release();
  }

  void Finish() override {
    Resume();
    AwaitRoom(1);
  }

  std::vector<std::string> Snapshot(uint64_t checkpoint) override {
    if (resumed_) stored_->items.clear();
    for (const Entry& entry : queue_) {
      if (entry.lookup) stored_->items.emplace_back(entry.lookup->record, entry.time);
    }
    return Runtime::Snapshot(checkpoint);
  }

 private:
  struct Lookup {
    const In record;
    // Under the desk's lock.
    bool ended = false;
    std::optional<Out> result{};
    std::exception_ptr error{};
  };
  // Without a lookup, it is a watermark.
  struct Entry {
    std::shared_ptr<Lookup> lookup;
    int64_t time = 0;
    int64_t deadline = 0;
  };

  void Resume() {
    if (std::exchange(resumed_, true)) return;
    for (const auto& [record, row_time] : std::exchange(stored_->items, {})) Start(record, row_time);
  }

  void Start(const In& record, int64_t row_time) {
    AwaitRoom(options_.capacity);
    const auto lookup = std::make_shared<Lookup>(Lookup{record});
    queue_.push_back({lookup, row_time, host.Now() + options_.timeout.count()});
    deadline_ = std::min(deadline_, queue_.back().deadline);
    ++under_way_;
    const Reply<Out> reply([lookup, shared = desk_.shared()](Out* result, const std::exception_ptr& error) {
      LookupDesk::Post(*shared, [&] {
        if (std::exchange(lookup->ended, true)) return;
        if (result != nullptr) lookup->result = std::move(*result);
        lookup->error = error;
      });
    });
    if constexpr (std::invocable<Function&, const In&, Reply<Out>>) {
      (*function_)(lookup->record, reply);
    } else {
      desk_.Run([function = function_, lookup, reply] {
        try {
          reply.Send(std::as_const(*function)(lookup->record));
        } catch (...) {
          reply.Fail(std::current_exception());
        }
      });
    }
  }

  void AwaitRoom(size_t limit) {
    while (under_way_ >= limit) {
      host.CheckCancelled();
      desk_.Await();
      Release();
    }
  }

  // Emits what may leave.
  void Release() {
    std::list<Entry> leaving;
    deadline_ = abi::kEndOfTime;
    desk_.Inspect([&] {
      bool blocked = false;
      for (auto next = queue_.begin(); next != queue_.end();) {
        const auto entry = next++;
        if (entry->lookup && !entry->lookup->ended) {
          deadline_ = std::min(deadline_, entry->deadline);
          blocked = blocked || options_.ordered;
        } else if (!entry->lookup && entry != queue_.begin()) {
          blocked = true;
        } else if (!blocked) {
          leaving.splice(leaving.end(), queue_, entry);
        }
      }
    });
    for (const Entry& entry : leaving) {
      if (!entry.lookup) {
        EmitWatermark(entry.time);
        continue;
      }
      --under_way_;
      if (entry.lookup->error) std::rethrow_exception(entry.lookup->error);
      time = entry.time;
      if (entry.lookup->result) outlet().Add(*entry.lookup->result);
    }
    if (deadline_ <= host.Now())
      throw Transient("a lookup took longer than its timeout of " + std::to_string(options_.timeout.count()) + " ms");
  }

  const std::shared_ptr<Function> function_;
  const LookupOptions options_;
  LookupDesk desk_{host, options_.capacity};
  RecordReader<In> reader_{setting.inputs[0]};
  std::shared_ptr<ItemsCell<std::pair<In, int64_t>>> stored_ =
      MakeCell<ItemsCell<std::pair<In, int64_t>>>(*this, "lookups", Deal::kSplit);
  bool resumed_ = false;
  std::list<Entry> queue_;
  size_t under_way_ = 0;
  int64_t deadline_ = abi::kEndOfTime;
};

}  // namespace detail
}  // namespace weir::inline sdk
