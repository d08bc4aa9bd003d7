// Character sets other than UTF-8, through iconv.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

// Converts one stream of text. For one thread at a time.
class CharsetConverter {
 public:
  // InvalidArgument if a character set is unknown.
  static StatusOr<std::unique_ptr<CharsetConverter>> Make(const std::string& from, const std::string& to = "UTF-8");
  CharsetConverter(const CharsetConverter&) = delete;
  CharsetConverter& operator=(const CharsetConverter&) = delete;
  ~CharsetConverter();

  // Converts whole characters while they fit, and takes what it used off the front of both. False
  // if `from` then starts with bytes that are no character.
  bool Convert(std::string_view& from, std::span<char>& into);
  // Appends a whole text of its own to `out`, up to the first bytes that it cannot convert. Gives the rest, from those.
  std::string_view ConvertAll(std::string_view text, std::string& out);

 private:
  explicit CharsetConverter(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace weir
