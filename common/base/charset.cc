#include "common/format/charset.h"

#include <iconv.h>

#include <cerrno>
#include <cstdint>

#include "common/base/strings.h"

namespace weir {

StatusOr<std::unique_ptr<CharsetConverter>> CharsetConverter::Make(const std::string& charset) {
  // Files called Shift_JIS come from Windows. iconv's strict form would turn \ into a yen sign.
  const bool is_japanese = EqualsIgnoreCase(charset, "Shift_JIS") || EqualsIgnoreCase(charset, "Shift-JIS") ||
                           EqualsIgnoreCase(charset, "SJIS");
  iconv_t handle = iconv_open("UTF-8", is_japanese ? "CP932" : charset.c_str());
  if (reinterpret_cast<intptr_t>(handle) == -1) return InvalidArgument("unknown character set {}", Quoted(charset));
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

void CharsetConverter::Restart() { iconv(handle_, nullptr, nullptr, nullptr, nullptr); }

std::string ReadCharsetOption(const std::string& key, TableOptions& options) {
  std::string charset = options.Text(key).value_or("");
  if (charset.empty() || EqualsIgnoreCase(charset, "UTF-8") || EqualsIgnoreCase(charset, "UTF8")) return "";
  if (!CharsetConverter::Make(charset).ok()) {
    options.Reject(key, "names no known character set; examples are 'Windows-1252' and 'Shift_JIS'");
  }
  return charset;
}

Status RequireUtf8ForWriting(std::string_view key, std::string_view charset) {
  if (charset.empty()) return OkStatus();
  return Unsupported("the option '{}' is not supported for writing; text is written in UTF-8", key);
}

}  // namespace weir
