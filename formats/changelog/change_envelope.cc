#include "formats/changelog/change_envelope.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/format/change_metadata.h"

namespace weir::changelog {

uint64_t BinlogOffset(std::string_view file, std::optional<int64_t> position) {
  constexpr int kPositionBits = 36;
  const std::optional<int64_t> number = ToInteger(file.substr(file.rfind('.') + 1));
  if (!number || !position) return 0;
  return (static_cast<uint64_t>(*number) << kPositionBits) + static_cast<uint64_t>(*position);
}

ChangeEnvelope::ChangeEnvelope(const JsonParts& parts, std::span<const EventMetadata> offered)
    : scanner_(parts.scanner),
      out_(parts.out),
      record_(scanner_),
      rows_(parts),
      metadata_parser_(out_.metadata(), scanner_, {}, TimeZone()),
      position_(out_.FindMetadata(kLogPositionKey)) {
  for (const Field& field : out_.metadata().type().fields()) {
    const auto found = std::ranges::find(offered, field, &EventMetadata::field);
    metadata_.push_back(found == offered.end() ? nullptr : &*found);
  }
}

const char* ChangeEnvelope::Parse(const char* p) {
  const char* after = record_.Read(p, RepeatedText());
  if (after == nullptr) return nullptr;
  const size_t first_row = out_.size();
  rows_.Begin(p);
  if (!AddChanges()) return nullptr;
  if (out_.size() == first_row) return after;
  if (out_.change(out_.size() - 1) != Change::kDelete) NoteTable();
  return FillMetadata(first_row) ? after : nullptr;
}

bool ChangeEnvelope::AddChange(Change change, const char* data, const char* old) {
  if (!rows_.Read(data, "data", after_)) return false;
  if (change == Change::kInsert) return rows_.Insert(after_);
  if (change == Change::kDelete) return rows_.Delete(after_);
  if (old == nullptr) {
    return rows_.by_key() ? rows_.Update(nullptr, after_) : rows_.RefuseWithoutKey("the update has no 'old'");
  }
  before_ = after_;
  return rows_.Overlay(old, "old", before_) && rows_.Update(&before_, after_);
}

void ChangeEnvelope::WriteTable(std::string& name) const {
  if (record_.Find("table") == nullptr) return;
  name += record_.Text("database");
  name += '.';
  name += record_.Text("table");
}

void ChangeEnvelope::NoteTable() {
  constexpr size_t kMostTables = 10'000;
  has_rows_ = true;
  table_.clear();
  WriteTable(table_);
  if (!table_.empty() && tables_.size() < kMostTables) tables_.insert(table_);
}

bool ChangeEnvelope::EndRows(Ending ending) {
  const std::string_view what = ending == Ending::kDrop ? "a DROP TABLE" : "a TRUNCATE";
  table_.clear();
  WriteTable(table_);
  if (!table_.empty() && !tables_.empty()) {
    if (!tables_.contains(table_)) return true;
    if (tables_.size() > 1) {
      return rows_.Refuse(
          fmt::format("the event is {} of {}, whose rows are mixed with those of other tables", what, Quoted(table_)),
          "read each of the database's tables as a table of its own");
    }
  }
  // Scripts drop a table before they create it.
  if (ending == Ending::kDrop && !has_rows_ && !rows_.by_key()) return true;
  return rows_.Truncate(what);
}

bool ChangeEnvelope::FillMetadata(size_t first_row) {
  for (size_t column = 0; column < metadata_.size(); ++column) {
    for (size_t row = first_row; row < out_.size() && metadata_[column] != nullptr; ++row) {
      if (!FillMetadataColumn(column, row)) return false;
    }
  }
  if (position_ != nullptr) FillPosition(first_row);
  return true;
}

bool ChangeEnvelope::FillMetadataColumn(size_t column, size_t row) {
  const EventMetadata& metadata = *metadata_[column];
  const std::string_view text = MetadataText(metadata.member);
  if (!HasValue(text)) return true;
  if (metadata.unit_millis == 0) return metadata_parser_.ParseField(text.data(), column, row) != nullptr;
  const std::optional<int64_t> time = ToInteger(text.starts_with('"') ? text.substr(1, text.size() - 2) : text);
  int64_t micros = 0;
  if (!time || __builtin_mul_overflow(*time, metadata.unit_millis * 1000, &micros))
    return rows_.Refuse(fmt::format("the event's '{}' is {}, which is no time", metadata.member, Quoted(text)));
  out_.metadata().child(column).Set(row, micros);
  return true;
}

void ChangeEnvelope::FillPosition(size_t first_row) {
  const LogPosition position = Position();
  if (position.millis.value_or(-1) < 0) return;
  const std::array<uint64_t, 2> words = {htobe64(*position.millis), htobe64(position.offset)};
  const std::string_view bytes = position_->Keep({reinterpret_cast<const char*>(words.data()), sizeof(words)});
  for (size_t row = first_row; row < out_.size(); ++row) position_->Set(row, bytes);
}

}  // namespace weir::changelog
