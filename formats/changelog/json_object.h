// A look at the parts of a JSON value, before it is known which of them become rows.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/json_scanner.h"

namespace weir::changelog {

// Where the values of an object's members start. It serves object after object, and points into their text.
class JsonObject {
 public:
  explicit JsonObject(JsonScanner& scanner) : scanner_(scanner) {}

  // Returns as JsonScanner does. What is missing or no object has no members. A value that begins with the valid JSON
  // `known` is passed over unchecked.
  const char* Read(const char* object, std::string_view known = {});

  [[nodiscard]] size_t size() const { return members_.size(); }
  // The value's whole text. Empty if there is no such member.
  [[nodiscard]] std::string_view Raw(std::string_view name) const;
  // Null if the member is missing or null.
  [[nodiscard]] const char* Find(std::string_view name) const;
  // Empty unless it is a string. It lasts until the scanner reads another.
  [[nodiscard]] std::string_view Text(std::string_view name) const;
  // A whole number, in quotes or not.
  [[nodiscard]] std::optional<int64_t> Integer(std::string_view name) const;

 private:
  struct Member {
    std::string_view name;
    std::string_view value;
  };

  JsonScanner& scanner_;
  std::vector<Member> members_;
  std::deque<std::string> unescaped_names_;
};

// Where the elements of a valid array start, with null for a null. What is missing or no array has none.
void FindElements(const char* array, JsonScanner& scanner, std::vector<const char*>& starts);

}  // namespace weir::changelog
