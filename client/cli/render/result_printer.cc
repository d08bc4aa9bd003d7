#include "client/cli/render/result_printer.h"

#include <utility>

#include "client/cli/render/live_table.h"
#include "common/base/strings.h"
#include "common/data/scalar_text.h"
#include "common/format/json_writer.h"

namespace weir {
namespace {

// One line for each row: {"op":"+I","row":{"column":value,...}}. Decimals keep their scale, times are text as CAST
// gives it, rows and maps are objects, bytes are base64, and NaN and the infinities are text.
class JsonPrinter final : public ResultPrinter {
 public:
  JsonPrinter(const ResultShape& shape, Console& console)
      : writer_(Type::Row({{"op", Type::String()}, {"row", shape.row_type}}),
                {.cast_zone = shape.zone, .null_key = JsonWriteOptions::NullKey::kLiteral}),
        row_type_(shape.row_type),
        console_(console) {}

  Status Print(const Batch& changes) override {
    const MutableColumnPtr symbols = Column::Make(Type::String());
    for (size_t row = 0; row < changes.size; ++row) symbols->Append(ChangeSymbol(changes.change(row)));
    const Batch lines = {changes.size, {symbols, Column::MakeNested(row_type_, changes.size, changes.columns)}};
    text_.clear();
    for (size_t row = 0; row < lines.size; ++row) {
      writer_.WriteRow(lines, row, text_);
      text_ += '\n';
    }
    return console_.Write(text_);
  }
  Status Finish(bool /*complete*/) override { return OkStatus(); }

 private:
  JsonWriter writer_;
  Type row_type_;
  Console& console_;
  std::string text_;
};

// Bytes as Flink's client shows them, since CAST would take them for text.
void WriteCell(const Column& column, size_t row, const TimeZone& zone, std::string& out) {
  if (!column.type().is_binary() || column.IsNull(row)) return WriteValue(column, row, zone, out);
  out += fmt::format("x'{}'", BytesToHex(column.at<std::string_view>(row)));
}

// RFC 4180, but for its line ends. NULL is an empty field, and the empty string is "".
class CsvPrinter final : public ResultPrinter {
 public:
  CsvPrinter(ResultShape shape, Console& console) : shape_(std::move(shape)), console_(console) {}

  Status Print(const Batch& changes) override {
    text_.clear();
    if (!std::exchange(started_, true)) AppendHeader();
    for (size_t row = 0; row < changes.size; ++row) {
      if (shape_.updating) text_.append(ChangeSymbol(changes.change(row))).append(",");
      for (size_t i = 0; i < changes.columns.size(); ++i) {
        if (i > 0) text_ += ',';
        if (changes.column(i).IsNull(row)) continue;
        value_.clear();
        WriteCell(changes.column(i), row, shape_.zone, value_);
        AppendField(value_);
      }
      text_ += '\n';
    }
    return console_.Write(text_);
  }
  Status Finish(bool complete) override { return complete ? Print({}) : OkStatus(); }

 private:
  void AppendHeader() {
    if (shape_.updating) text_ += "op,";
    for (const Field& field : shape_.row_type.fields()) {
      if (&field != shape_.row_type.fields().data()) text_ += ',';
      AppendField(field.name);
    }
    text_ += '\n';
  }

  void AppendField(std::string_view value) {
    if (!value.empty() && value.find_first_of(",\"\r\n") == std::string_view::npos) {
      text_ += value;
      return;
    }
    text_ += '"';
    for (const char c : value) text_.append(c == '"' ? 2 : 1, c);
    text_ += '"';
  }

  ResultShape shape_;
  Console& console_;
  bool started_ = false;
  std::string text_;
  std::string value_;
};

std::vector<TableColumn> StreamColumns(const ResultShape& shape) {
  std::vector<TableColumn> columns = ResultColumns(shape.row_type);
  if (shape.updating) columns.insert(columns.begin(), {.title = "op"});
  return columns;
}

// Columns are as wide as the widest value so far.
class StreamingTable final : public ResultPrinter {
 public:
  StreamingTable(ResultShape shape, Console& console)
      : shape_(std::move(shape)), console_(console), layout_(StreamColumns(shape_)) {}

  Status Print(const Batch& changes) override {
    std::vector<TableRow> rows(changes.size);
    for (size_t row = 0; row < changes.size; ++row) {
      rows[row] = ResultCells(changes, row, shape_.zone);
      if (shape_.updating) rows[row].emplace(rows[row].begin(), ChangeSymbol(changes.change(row)));
      layout_.Widen(rows[row]);
    }
    std::string text;
    if (!rows.empty() && !std::exchange(started_, true)) layout_.AppendHeader(text);
    for (const TableRow& row : rows) layout_.AppendRow(row, text);
    return console_.Write(text);
  }

  Status Finish(bool complete) override {
    std::string text;
    if (started_) {
      layout_.AppendBorder(text);
    } else if (complete) {
      layout_.AppendHeader(text);
    }
    return console_.Write(text);
  }

 private:
  ResultShape shape_;
  Console& console_;
  TableLayout layout_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<ResultPrinter> MakeResultPrinter(OutputFormat format, const ResultShape& shape, Console& console) {
  if (format == OutputFormat::kJson) return std::make_unique<JsonPrinter>(shape, console);
  if (format == OutputFormat::kCsv) return std::make_unique<CsvPrinter>(shape, console);
  return shape.in_place && console.Screen() ? MakeLiveTable(shape, console) : MakeStreamingTable(shape, console);
}

std::unique_ptr<ResultPrinter> MakeStreamingTable(const ResultShape& shape, Console& console) {
  return std::make_unique<StreamingTable>(shape, console);
}

std::vector<TableColumn> ResultColumns(const Type& row_type) {
  std::vector<TableColumn> columns;
  for (const Field& field : row_type.fields()) columns.push_back({field.name, field.type.is_numeric()});
  return columns;
}

TableRow ResultCells(const Batch& batch, size_t row, const TimeZone& zone) {
  TableRow cells;
  cells.reserve(batch.columns.size() + 1);
  std::string value;
  for (const ColumnPtr& column : batch.columns) {
    value.clear();
    WriteCell(*column, row, zone, value);
    cells.push_back(Printable(value));
  }
  return cells;
}

}  // namespace weir
