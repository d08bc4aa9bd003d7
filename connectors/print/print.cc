// The connector 'print': a sink that writes each change to the worker's standard output, as Flink does.
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/mutex.h"
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "common/data/calendar.h"
#include "common/data/scalar_text.h"
#include "common/format/stored_text.h"
#include "common/format/table_options.h"

namespace weir {
namespace {

// As java.time prints it: the fraction in groups of three digits, and seconds only if needed.
void WriteJavaTime(int64_t second_of_day, int32_t nanos, bool always_seconds, std::string& out) {
  out += fmt::format("{:02}:{:02}", second_of_day / 3600, second_of_day / 60 % 60);
  if (always_seconds || second_of_day % 60 != 0 || nanos != 0) out += fmt::format(":{:02}", second_of_day % 60);
  if (nanos == 0) return;
  out += fmt::format(".{:09}", nanos);
  while (out.ends_with("000")) out.resize(out.size() - 3);
}

template <typename WriteItem>
void WriteItems(std::string_view open, size_t count, char close, std::string& out, WriteItem write_item) {
  out += open;
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) out += ", ";
    write_item(i);
  }
  out += close;
}

// As Flink's Row.toString gives it.
void WriteAsJava(const Column& column, size_t row, std::string& out) {
  const TypeId id = column.IsNull(row) ? TypeId::kNull : column.type().id();
  switch (id) {
    case TypeId::kNull: out += "null"; return;
    case TypeId::kBoolean: out += column.at<bool>(row) ? "true" : "false"; return;
    case TypeId::kBinary:
    case TypeId::kVarbinary: {
      const auto bytes = column.at<std::string_view>(row);
      WriteItems("[", bytes.size(), ']', out, [&](size_t i) { WriteInteger(static_cast<int8_t>(bytes[i]), out); });
      return;
    }
    case TypeId::kTime: {
      const auto millis = column.at<int64_t>(row);
      WriteJavaTime(millis / 1000, static_cast<int32_t>(millis % 1000) * 1'000'000, false, out);
      return;
    }
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz: {
      const Timestamp time = TimestampAt(column, row);
      WriteDate(FloorDiv(time.seconds, kSecondsPerDay), out);
      out += 'T';
      WriteJavaTime(FloorMod(time.seconds, kSecondsPerDay), time.nanos, id == TypeId::kTimestampLtz, out);
      if (id == TypeId::kTimestampLtz) out += 'Z';
      return;
    }
    case TypeId::kArray: {
      const auto range = column.at<Range>(row);
      WriteItems("[", range.size, ']', out, [&](size_t i) { WriteAsJava(column.child(0), range.offset + i, out); });
      return;
    }
    case TypeId::kMap:
    case TypeId::kMultiset: {
      const auto range = column.at<Range>(row);
      WriteItems("{", range.size, '}', out, [&](size_t i) {
        WriteAsJava(column.child(0), range.offset + i, out);
        out += '=';
        WriteAsJava(column.child(1), range.offset + i, out);
      });
      return;
    }
    case TypeId::kRow:
      WriteItems("+I[", column.child_count(), ']', out, [&](size_t i) { WriteAsJava(column.child(i), row, out); });
      return;
    default: {
      static thread_local const TimeZone utc;
      WriteValue(column, row, utc, out);
    }
  }
}

// Whole batches, so that subtasks never mix their lines.
Status PrintLines(int descriptor, std::string_view lines) {
  static Mutex mutex;
  const MutexLock lock(mutex);
  while (!lines.empty()) {
    const ssize_t count = ::write(descriptor, lines.data(), lines.size());
    if (count >= 0) {
      lines.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd ready = {.fd = descriptor, .events = POLLOUT};
      ::poll(&ready, 1, -1);
    } else if (errno != EINTR) {
      const Status cause =
          SystemError(errno, "print to", descriptor == STDOUT_FILENO ? "standard output" : "standard error");
      return FailedPrecondition("{}", Message(cause));
    }
  }
  return OkStatus();
}

class PrintWriter final : public SinkWriter {
 public:
  PrintWriter(int descriptor, std::string prefix) : descriptor_(descriptor), prefix_(std::move(prefix)) {}

  Status Write(const Batch& batch) override {
    lines_.clear();
    for (size_t row = 0; row < batch.size; ++row) {
      lines_ += prefix_;
      lines_ += ChangeSymbol(batch.change(row));
      WriteItems("[", batch.columns.size(), ']', lines_, [&](size_t i) { WriteAsJava(batch.column(i), row, lines_); });
      lines_ += '\n';
    }
    return PrintLines(descriptor_, lines_);
  }

 private:
  int descriptor_;
  std::string prefix_;
  std::string lines_;
};

class PrintSink final : public Sink {
 public:
  explicit PrintSink(TableOptions& options)
      : identifier_(options.Text("print-identifier").value_or("")),
        descriptor_(options.Switch("standard-error") ? STDERR_FILENO : STDOUT_FILENO) {}

  ChangeMode change_mode() const override { return ChangeMode::kRetract; }
  StatusOr<std::unique_ptr<SinkWriter>> OpenWriter(const WriteRequest& request) const override {
    std::string prefix = identifier_;
    if (request.parallelism > 1) prefix += fmt::format("{}{}", prefix.empty() ? "" : ":", request.subtask + 1);
    if (!prefix.empty()) prefix += "> ";
    return std::make_unique<PrintWriter>(descriptor_, std::move(prefix));
  }

 private:
  std::string identifier_;
  int descriptor_;
};

std::unique_ptr<Sink> MakePrintSink(const TableSpec& /*table*/, TableOptions& options) {
  return std::make_unique<PrintSink>(options);
}

}  // namespace

Connector PrintConnector() {
  using namespace declare;
  return {.name = "print",
          .make_sink = MakePrintSink,
          .options =
              {
                  Text("print-identifier", "What each line begins with."),
                  Switch("standard-error", "Whether to write there, and not to standard output.").Default("false"),
              },
          .keeps_rows = false,
          .prints = true};
}

}  // namespace weir
