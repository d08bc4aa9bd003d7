#include "common/connector/dead_letters.h"

#include <nlohmann/json.hpp>

#include "common/base/bytes.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/data/scalar_text.h"
#include "common/format/json_writer.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

std::string Base64(std::string_view bytes) {
  std::string text;
  WriteBase64(bytes, text);
  return text;
}

Json PlaceOf(const DeadLetter& letter) {
  if (!letter.message) return {{"file", letter.file}, {"line", letter.line}, {"column", letter.column}};
  Json place = {{"topic", letter.message->topic}};
  if (letter.message->offset >= 0) {
    place["partition"] = letter.message->partition;
    place["offset"] = letter.message->offset;
  }
  if (letter.message->key) place["key"] = Base64(*letter.message->key);
  return place;
}

std::string JsonText(std::string_view text) { return DumpJson(Json(RepairUtf8(text))); }

std::string RowAsJson(const Column& row, const TimeZone& zone) {
  Batch fields = {.size = 1};
  for (size_t i = 0; i < row.type().fields().size(); ++i) fields.columns.push_back(row.shared_child(i));
  std::string text;
  JsonWriter(row.type(), {.cast_zone = zone, .null_key = JsonWriteOptions::NullKey::kLiteral})
      .WriteRow(fields, 0, text);
  return RepairUtf8(text);
}

// Each value is cut short, so that a long one does not hide the others.
std::string RowForPeople(const Column& row, const TimeZone& zone) {
  constexpr size_t kLongestValue = 60;
  constexpr size_t kLongestRow = 600;
  std::string text;
  for (size_t i = 0; i < row.type().fields().size(); ++i) {
    if (i > 0) text += ", ";
    if (text.size() > kLongestRow) return text + "...";
    const Column& column = row.child(i);
    std::string value;
    WriteValue(column, 0, zone, value);
    const bool is_text = column.type().is_text() && !column.IsNull(0);
    if (!is_text && value.size() > kLongestValue) value = value.substr(0, kLongestValue) + "...";
    text += fmt::format("{} = {}", row.type().fields()[i].name, is_text ? Quoted(value) : RepairUtf8(value));
  }
  return text;
}

}  // namespace

DeadLetter LetterOfRow(const Type& row_type, const Batch& rows, size_t row, std::string reason) {
  BatchBuilder copy(row_type);
  copy.AppendBatch(rows.Slice(row, 1));
  return {.reason = std::move(reason),
          .row = Column::MakeNested(row_type, 1, copy.Finish().columns),
          .change = rows.change(row)};
}

std::string LineOf(const DeadLetter& letter, std::string_view step, const TimeZone& zone) {
  if (letter.row) {
    return fmt::format(R"({{"operator":{},"reason":{},"change":"{}","row":{}}})", JsonText(step),
                       JsonText(letter.reason), ChangeSymbol(letter.change), RowAsJson(*letter.row, zone));
  }
  Json line = PlaceOf(letter);
  line["reason"] = letter.reason;
  line["text"] = RepairUtf8(letter.raw);
  line["bytes"] = Base64(letter.raw);
  return DumpJson(line);
}

Status UnwantedRow(const DeadLetter& letter, const TimeZone& zone) {
  return InvalidArgument("{}; the row is ({}); to put such rows aside, set '{}'", letter.reason,
                         RowForPeople(*letter.row, zone), kDeadLetterPath);
}

Status PublishLetters(std::string_view directory, const SinkContext& context, std::string_view step,
                      std::string_view name, std::span<const DeadLetter> letters) {
  const std::string path =
      fmt::format("{}/part-{:016x}-{}", directory, HashBytes(context.job_id + '\0' + context.operator_uid), name);
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path));
  if (letters.empty()) return files->Remove(path);
  std::string lines;
  for (const DeadLetter& letter : letters) lines += LineOf(letter, step, context.zone) + '\n';
  WEIR_RETURN_IF_ERROR(files->MakeDirectory(std::string(directory)));
  return files->WriteAtomically(path, lines);
}

Status RefusedRows::Add(DeadLetter letter) {
  if (!are_kept_) return UnwantedRow(letter, zone_);
  letters_.push_back(std::move(letter));
  return OkStatus();
}

}  // namespace weir
