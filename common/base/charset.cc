#include "common/base/charset.h"

#include <iconv.h>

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
  constexpr size_t kLongestCharacter = 4;
  iconv(handle_, nullptr, nullptr, nullptr, nullptr);
  const size_t start = out.size();
  out.resize(start + ((text.size() + 1) * kLongestCharacter));
  std::span<char> room = std::span(out).subspan(start);
  Convert(text, room);
  out.resize(out.size() - room.size());
  return text;
}

}  // namespace weir
