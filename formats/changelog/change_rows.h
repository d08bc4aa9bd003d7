// Makes rows of what an event says, whichever program sent it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <vector>

#include "formats/json/json_decoder.h"

namespace weir::changelog {

// A row as an event has it: for each column that is read, the JSON text of its value. Empty if the event has none.
using RowImage = std::vector<std::string_view>;

inline bool HasValue(std::string_view text) { return !text.empty() && text != "null"; }

// Whether the rows go to a consumer that keeps them by key. See change_metadata.h.
bool IsReadByKey(BatchFiller& out);

// Its methods return false, with a fault in the scanner, if the event is bad.
class ChangeRows {
 public:
  explicit ChangeRows(const JsonParts& parts);

  [[nodiscard]] bool by_key() const { return by_key_; }
  [[nodiscard]] const Field& FieldOf(size_t column) const { return out_.root().type().fields()[column]; }

  // Starts an event, which is valid JSON.
  void Begin(const char* event) { event_ = event; }
  // Puts the members of `object` over what `image` has. `member` is the event's name for it.
  bool Overlay(const char* object, std::string_view member, RowImage& image);
  bool Read(const char* object, std::string_view member, RowImage& image) {
    image.assign(columns_.size(), {});
    return Overlay(object, member, image);
  }

  bool Insert(const RowImage& row) { return Add(Change::kInsert, row); }
  bool Delete(const RowImage& row) { return Add(Change::kDelete, row); }
  // REQUIRES: there is a `before`, or by_key().
  bool Update(const RowImage* before, const RowImage& after);
  // `what` is the event, such as "a TRUNCATE".
  bool Truncate(std::string_view what);
  // Says of the last row that these columns keep their values. REQUIRES: by_key().
  void MarkUnchanged(std::span<const uint32_t> columns);

  bool Refuse(std::string problem, std::string cure = "");
  // For an event that only a consumer with the rows at hand could apply.
  bool RefuseWithoutKey(std::string problem, std::string_view other_cure = "");

 private:
  bool Add(Change change, const RowImage& image);
  size_t AddRow(Change change, bool truncates);
  [[nodiscard]] bool ChangesKey(const RowImage& before, const RowImage& after) const;

  JsonScanner& scanner_;
  JsonRowParser& parser_;
  BatchFiller& out_;
  bool by_key_;
  absl::flat_hash_map<std::string_view, uint32_t> columns_;
  // Null unless by_key().
  ColumnFiller* truncates_;
  ColumnFiller* unchanged_;
  const char* event_ = nullptr;
};

}  // namespace weir::changelog
