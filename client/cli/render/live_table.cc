#include "client/cli/render/live_table.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <thread>
#include <utility>

#include "common/base/bytes.h"
#include "common/base/mutex.h"
#include "common/data/encoding.h"

namespace weir {
namespace {

constexpr std::chrono::milliseconds kFrameInterval{50};
// The header, the bottom border, the count, and the line of progress.
constexpr size_t kLinesBesideRows = 6;

class LiveTable final : public ResultPrinter {
 public:
  LiveTable(ResultShape shape, Console& console)
      : shape_(std::move(shape)),
        console_(console),
        layout_(ResultColumns(shape_.row_type)),
        painter_([this](const std::stop_token& done) { Paint(done); }) {}

  Status Print(const Batch& changes) override {
    if (scrolling_) return scrolling_->Print(changes);
    MutexLock lock(mutex_);
    if (!shape_.updating && size_ + changes.size > RowsThatFit()) {
      lock.Unlock();
      return StartScrolling(changes);
    }
    Fold(changes);
    stale_ = true;
    changed_.notify_one();
    return paint_status_;
  }

  Status Finish(bool complete) override {
    if (scrolling_) return scrolling_->Finish(complete);
    WEIR_RETURN_IF_ERROR(EraseFrame());
    const MutexLock lock(mutex_);
    if (size_ == 0 && !complete) return OkStatus();
    return console_.Write(DrawTable(ResultColumns(shape_.row_type), Cells(size_)) + Count(size_));
  }

 private:
  struct Entry {
    // In the row encoding.
    std::string row;
    size_t copies = 0;
  };

  size_t RowsThatFit() const {
    return std::max(console_.Screen().value_or(ScreenSize{}).lines, kLinesBesideRows + 1) - kLinesBesideRows;
  }

  void Fold(const Batch& changes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    EncodeRows(changes.columns, changes.size, encoded_);
    if (shape_.updating) EncodeKeys(changes.columns, changes.size, keys_);
    std::string arrival;
    for (size_t row = 0; row < changes.size; ++row) {
      arrival.clear();
      PutOrdered(arrival, static_cast<int64_t>(size_));
      const std::string_view key = shape_.updating ? keys_[row] : arrival;
      auto found = entries_.find(key);
      if (!IsRetraction(changes.change(row))) {
        if (found == entries_.end()) found = entries_.emplace(key, Entry{std::string(encoded_[row])}).first;
        ++found->second.copies;
        ++size_;
      } else if (found != entries_.end()) {  // A resumed job retracts rows that an earlier run printed.
        if (--found->second.copies == 0) entries_.erase(found);
        --size_;
      }
    }
  }

  Batch FirstRows(size_t limit) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::vector<std::string_view> rows;
    for (auto entry = entries_.begin(); entry != entries_.end() && rows.size() < limit; ++entry) {
      rows.insert(rows.end(), std::min(entry->second.copies, limit - rows.size()), entry->second.row);
    }
    const std::vector<MutableColumnPtr> columns = MakeColumns(shape_.row_type);
    DecodeRows(rows, columns);
    return {.size = rows.size(), .columns = {columns.begin(), columns.end()}};
  }

  std::vector<TableRow> Cells(size_t limit) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Batch batch = FirstRows(limit);
    std::vector<TableRow> rows(batch.size);
    for (size_t row = 0; row < batch.size; ++row) rows[row] = ResultCells(batch, row, shape_.zone);
    return rows;
  }

  std::string Count(size_t shown) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (shown < size_) return fmt::format("the first {} of {} rows\n", shown, size_);
    return fmt::format("{} {}\n", size_, size_ == 1 ? "row" : "rows");
  }

  std::string Frame() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const std::vector<TableRow> rows = Cells(RowsThatFit());
    // Columns never get narrower, or the table would jitter.
    for (const TableRow& row : rows) layout_.Widen(row);
    TableLayout fitted = layout_;
    fitted.FitInto(console_.Screen().value_or(ScreenSize{}).columns);
    std::string frame;
    fitted.AppendHeader(frame);
    for (const TableRow& row : rows) fitted.AppendRow(row, frame);
    if (!rows.empty()) fitted.AppendBorder(frame);
    return frame + Count(rows.size());
  }

  void Paint(const std::stop_token& done) {
    MutexLock lock(mutex_);
    while (true) {
      changed_.wait_for(lock, done, kFrameInterval, [] { return false; });
      changed_.wait(lock, done, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stale_; });
      if (done.stop_requested()) return;
      stale_ = false;
      paint_status_.Update(console_.ShowFrame(Frame()));
    }
  }

  Status EraseFrame() {
    painter_ = {};
    return console_.ShowFrame("");
  }

  Status StartScrolling(const Batch& changes) {
    WEIR_RETURN_IF_ERROR(EraseFrame());
    const MutexLock lock(mutex_);
    BatchBuilder rows(shape_.row_type);
    rows.AppendBatch(FirstRows(size_));
    rows.AppendBatch(changes);
    entries_.clear();
    scrolling_ = MakeStreamingTable(shape_, console_);
    return scrolling_->Print(rows.Finish());
  }

  const ResultShape shape_;
  Console& console_;
  std::unique_ptr<ResultPrinter> scrolling_;
  ByteRows keys_;
  ByteRows encoded_;

  // Guards what follows against the painter.
  Mutex mutex_;
  std::condition_variable_any changed_;
  // By what they are sorted on.
  std::map<std::string, Entry, std::less<>> entries_ ABSL_GUARDED_BY(mutex_);
  size_t size_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stale_ ABSL_GUARDED_BY(mutex_) = true;
  TableLayout layout_ ABSL_GUARDED_BY(mutex_);
  Status paint_status_ ABSL_GUARDED_BY(mutex_);
  std::jthread painter_;
};

}  // namespace

std::unique_ptr<ResultPrinter> MakeLiveTable(const ResultShape& shape, Console& console) {
  return std::make_unique<LiveTable>(shape, console);
}

}  // namespace weir
