// Character sets other than UTF-8, through iconv.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/format/table_options.h"

namespace weir {

// Converts one stream of text to UTF-8.
class CharsetConverter {
 public:
  // InvalidArgument if the character set is unknown.
  static StatusOr<std::unique_ptr<CharsetConverter>> Make(const std::string& charset);
  CharsetConverter(const CharsetConverter&) = delete;
  CharsetConverter& operator=(const CharsetConverter&) = delete;
  ~CharsetConverter();

  // Converts whole characters while they fit, and takes what it used off the front of both. False
  // if `from` then starts with bytes that are no character.
  bool Convert(std::string_view& from, std::span<char>& into);
  // Begins another text.
  void Restart();

 private:
  explicit CharsetConverter(void* handle) : handle_(handle) {}

  void* handle_;
};

// The checked value of an option that names a character set. Empty if it is not set, or is UTF-8.
std::string ReadCharsetOption(const std::string& key, TableOptions& options);
// Unsupported unless that value is empty.
Status RequireUtf8ForWriting(std::string_view key, std::string_view charset);

}  // namespace weir
