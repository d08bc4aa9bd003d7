// Runs users' sources and sinks.
#pragma once

#include <utility>
#include <vector>

#include "weir/connectors.h"
#include "weir/detail/row_operators.h"
#include "weir/detail/state_cells.h"

namespace weir::inline sdk {
namespace detail {

template <typename UserSource>
class SplitReader final : public abi::Reader {
 public:
  SplitReader(UserSource source, std::string_view position)
      : source_(std::move(source)),
        position_(Unpack<typename UserSource::Position>(position, "the source's position")) {}

  Result Read(size_t max_rows) override {
    records_.Clear();
    SourceOutput<typename UserSource::Record> output(records_, max_rows);
    Progress progress;
    size_t before = 0;
    // A source may give one record at a time.
    do {
      before = records_.size();
      progress = source_.Read(position_, output);
    } while (!progress.ended && progress.wait <= Duration() && !output.full() && records_.size() > before);
    return {records_.View(), progress.ended, progress.wait.count()};
  }

  [[nodiscard]] std::string Position() const override {
    std::string packed;
    Pack(position_, packed);
    return packed;
  }

 private:
  UserSource source_;
  typename UserSource::Position position_;
  ColumnBuilder records_{RowType<typename UserSource::Record>()};
};

template <typename T>
struct Elements : Source<T, size_t> {
  [[nodiscard]] bool Bounded() const { return true; }
  Progress Read(size_t& next, SourceOutput<T>& output) const {
    while (next < elements->size() && !output.full()) output.Emit((*elements)[next++]);
    return next < elements->size() ? Progress::More() : Progress::End();
  }

  std::shared_ptr<const std::vector<T>> elements;
};

template <typename UserSink>
class SinkOperator final : public Unary<typename UserSink::Record, UserSink> {
 public:
  SinkOperator(abi::Host& engine, const Step& step, const UserSink& sink) : SinkOperator::Unary(engine, step, sink) {
    // No checkpoint of this attempt can complete before this is done.
    if (this->setting.subtask == 0) {
      for (const Prepared& prepared : pending_->items) this->function_.Commit(prepared.second);
      this->function_.DiscardUncommitted(this->subtask());
    }
    pending_->items.clear();
  }

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    this->ForEachRow(this->reader_, rows, [&](const auto& record) { this->function_.Write(record); });
  }

  std::vector<std::string> Snapshot(uint64_t checkpoint) override {
    pending_->items.emplace_back(checkpoint, this->function_.Prepare(checkpoint));
    return Runtime::Snapshot(checkpoint);
  }

  void Commit(uint64_t checkpoint) override {
    std::vector<Prepared>& pending = pending_->items;
    while (!pending.empty() && pending.front().first <= checkpoint) {
      this->function_.Commit(std::as_const(pending.front().second));
      pending.erase(pending.begin());
    }
  }

 private:
  using Prepared = std::pair<uint64_t, typename UserSink::Transaction>;

  std::shared_ptr<ItemsCell<Prepared>> pending_ =
      MakeCell<ItemsCell<Prepared>>(*this, "$transactions", Deal::kAllToEach);
};

}  // namespace detail
}  // namespace weir::inline sdk
