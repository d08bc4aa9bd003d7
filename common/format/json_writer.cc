#include "common/format/json_writer.h"

#include <cmath>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"
#include "common/format/stored_text.h"

namespace weir {
namespace {

// Every element is followed by a comma, of which this replaces the last.
void CloseWith(char bracket, std::string& out) {
  if (out.back() == ',') {
    out.back() = bracket;
  } else {
    out += bracket;
  }
}

}  // namespace

JsonWriter::JsonWriter(const Type& row_type, JsonWriteOptions options)
    : options_(std::move(options)), root_(Plan(row_type)) {}

JsonWriter::Node JsonWriter::Plan(const Type& type) {
  Node node;
  for (const Field& field : type.fields()) {
    Node& child = node.children.emplace_back(Plan(field.type));
    WriteJsonString(field.name, child.key);
    child.key += ':';
  }
  return node;
}

void JsonWriter::WriteRow(const Batch& batch, size_t row, std::string& out) {
  out += '{';
  for (size_t i = 0; i < root_.children.size(); ++i) WriteField(batch.column(i), row, root_.children[i], out);
  CloseWith('}', out);
}

void JsonWriter::WriteField(const Column& column, size_t row, const Node& node, std::string& out) {
  if (options_.omit_null_fields && column.IsNull(row)) return;
  out += node.key;
  WriteAny(column, row, node, out);
  out += ',';
}

void JsonWriter::WriteAny(const Column& column, size_t row, const Node& node, std::string& out) {
  const Type& type = column.type();
  switch (column.IsNull(row) ? TypeId::kNull : type.id()) {
    case TypeId::kNull: out += "null"; return;
    case TypeId::kBoolean: out += column.at<bool>(row) ? "true" : "false"; return;
    case TypeId::kTinyInt:
    case TypeId::kSmallInt:
    case TypeId::kInt:
    case TypeId::kBigInt: WriteInteger(column.at<int64_t>(row), out); return;
    case TypeId::kFloat:
    case TypeId::kDouble: {
      const auto value = column.at<double>(row);
      const char* quote = std::isfinite(value) ? "" : "\"";
      out += quote;
      type.id() == TypeId::kFloat ? WriteFloat(static_cast<float>(value), out) : WriteDouble(value, out);
      out += quote;
      return;
    }
    case TypeId::kDecimal:
      if (options_.cast_zone) {
        WriteDecimal(column.at<Int128>(row), type.scale(), out);
      } else {
        WriteStoredDecimal(column.at<Int128>(row), type.scale(), options_.scientific_decimals, out);
      }
      return;
    case TypeId::kChar:
    case TypeId::kVarchar: WriteJsonString(column.at<std::string_view>(row), out); return;
    case TypeId::kBinary:
    case TypeId::kVarbinary:
      out += '"';
      WriteBase64(column.at<std::string_view>(row), out);
      out += '"';
      return;
    case TypeId::kIntervalMonths:
    case TypeId::kIntervalMillis:
      if (!options_.cast_zone) return WriteInteger(column.at<int64_t>(row), out);
      [[fallthrough]];
    case TypeId::kDate:
    case TypeId::kTime:
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      out += '"';
      if (options_.cast_zone) {
        WriteValue(column, row, *options_.cast_zone, out);
      } else {
        WriteStoredTime(column, row, options_.time_separator, out);
      }
      out += '"';
      return;
    case TypeId::kArray: {
      const auto range = column.at<Range>(row);
      out += '[';
      for (uint32_t i = 0; i < range.size; ++i) {
        WriteAny(column.child(0), range.offset + i, node.children[0], out);
        out += ',';
      }
      CloseWith(']', out);
      return;
    }
    case TypeId::kMap:
    case TypeId::kMultiset: WriteMap(column, row, node, out); return;
    case TypeId::kRow:
      out += '{';
      for (size_t i = 0; i < node.children.size(); ++i) WriteField(column.child(i), row, node.children[i], out);
      CloseWith('}', out);
      return;
  }
}

void JsonWriter::WriteMap(const Column& column, size_t row, const Node& node, std::string& out) {
  const auto range = column.at<Range>(row);
  out += '{';
  for (uint32_t entry = range.offset; entry < range.offset + range.size; ++entry) {
    if (!column.child(0).IsNull(entry)) {
      const size_t start = out.size();
      WriteAny(column.child(0), entry, node.children[0], out);
      if (out[start] != '"') {
        const std::string key = out.substr(start);
        out.resize(start);
        WriteJsonString(key, out);
      }
    } else if (options_.null_key == JsonWriteOptions::NullKey::kLiteral) {
      WriteJsonString(options_.null_key_literal, out);
    } else {
      if (options_.null_key == JsonWriteOptions::NullKey::kFail && status_.ok()) {
        status_ = InvalidArgument(
            "a map has a NULL key, which JSON cannot hold; set '{}.map-null-key.mode' to 'DROP' or 'LITERAL'",
            options_.format);
      }
      continue;
    }
    out += ':';
    WriteAny(column.child(1), entry, node.children[1], out);
    out += ',';
  }
  CloseWith('}', out);
}

}  // namespace weir
