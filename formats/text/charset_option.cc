#include "formats/text/charset_option.h"

#include "common/base/charset.h"
#include "common/base/strings.h"

namespace weir {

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
