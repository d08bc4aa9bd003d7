// What the readers of Debezium's, Canal's and Maxwell's events share.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/changelog/change_rows.h"
#include "formats/changelog/json_object.h"

namespace weir::changelog {

// A metadata column that a member of the event holds.
struct EventMetadata {
  Field field;
  // For ChangeEnvelope::MetadataText.
  std::string_view member;
  // If not 0, the member is a time since 1970, in units of so many milliseconds.
  int64_t unit_millis = 0;
};

// See kLogPositionKey.
struct LogPosition {
  std::optional<int64_t> millis;
  uint64_t offset = 0;
};

// A place in MySQL's log as one number, from a name such as "binlog.000012". 0 if a part is missing.
uint64_t BinlogOffset(std::string_view file, std::optional<int64_t> position);

// The methods that return a bool do so as those of ChangeRows.
class ChangeEnvelope : public JsonEnvelope {
 public:
  const char* Parse(const char* p) final;

 protected:
  ChangeEnvelope(const JsonParts& parts, std::span<const EventMetadata> offered);

  // Adds the rows of the event in record().
  virtual bool AddChanges() = 0;
  [[nodiscard]] virtual LogPosition Position() const = 0;
  // Appends the event's table, with what it is in. Nothing if the event names none.
  virtual void WriteTable(std::string& name) const;
  [[nodiscard]] virtual std::string_view MetadataText(std::string_view member) const { return record_.Raw(member); }
  // A value that event after event repeats, so that it need not be checked again.
  [[nodiscard]] virtual std::string_view RepeatedText() const { return {}; }

  [[nodiscard]] const JsonObject& record() const { return record_; }
  ChangeRows& rows() { return rows_; }

  // For an event whose `data` is the row, and whose `old` has the earlier values of the columns that changed.
  bool AddChange(Change change, const char* data, const char* old);
  // For a TRUNCATE or a DROP TABLE, in a log that may hold other tables as well.
  enum class Ending : uint8_t { kTruncate, kDrop };
  bool EndRows(Ending ending);

 private:
  bool FillMetadata(size_t first_row);
  bool FillMetadataColumn(size_t column, size_t row);
  void FillPosition(size_t first_row);
  void NoteTable();

  JsonScanner& scanner_;
  BatchFiller& out_;
  JsonObject record_;
  ChangeRows rows_;
  JsonRowParser metadata_parser_;
  // For each metadata column that is read. Null for those of change_metadata.h.
  std::vector<const EventMetadata*> metadata_;
  ColumnFiller* position_;
  RowImage before_;
  RowImage after_;
  // Whether this reader has added rows, and of which tables.
  bool has_rows_ = false;
  std::set<std::string> tables_;
  std::string table_;
};

}  // namespace weir::changelog
