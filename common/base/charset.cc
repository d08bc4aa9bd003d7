#include "common/base/charset.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "common/base/strings.h"

namespace weir {

StatusOr<std::unique_ptr<CharsetConverter>> CharsetConverter::Make(const std::string& from, const std::string& to) {
  // Files called Shift_JIS come from Windows. iconv's strict form would turn \ into a yen sign.
  const bool is_japanese =
      EqualsIgnoreCase(from, "Shift_JIS") || EqualsIgnoreCase(from, "Shift-JIS") || EqualsIgnoreCase(from, "SJIS");
  iconv_t handle = iconv_open(to.c_str(), is_japanese ? "CP932" : from.c_str());
  if (reinterpret_cast<intptr_t>(handle) == -1)
    return InvalidArgument("unknown character set {}", Quoted(to == "UTF-8" ? from : to));
  return std::unique_ptr<CharsetConverter>(new CharsetConverter(handle));
}

CharsetConverter::~CharsetConverter() { iconv_close(handle_); }

bool CharsetConverter::Convert(std::string_view& from, std::span<char>& into) {
  if (from.empty()) return true;
  char* source = const_cast<char*>(from.data());
  size_t source_left = from.size();
  char* target = into.data();
  size_t target_left = into.size();
  const bool stopped = iconv(handle_, &source, &source_left, &target, &target_left) == static_cast<size_t>(-1);
  from = {source, source_left};
  into = {target, target_left};
  return !stopped || errno != EILSEQ;
}

std::string_view CharsetConverter::ConvertAll(std::string_view text, std::string& out) {
  iconv(handle_, nullptr, nullptr, nullptr, nullptr);
  std::array<char, 32 << 10> buffer;
  while (!text.empty()) {
    std::span<char> room = buffer;
    const bool is_good = Convert(text, room);
    out.append(buffer.data(), room.data());
    if (!is_good || room.size() == buffer.size()) break;
  }
  return text;
}

}  // namespace weir
