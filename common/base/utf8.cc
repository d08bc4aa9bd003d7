#include "common/base/utf8.h"

#include <simdjson.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace weir {
namespace {

// The size of the first character, or a negative number if it is broken.
utf8proc_ssize_t Decode(std::string_view text, utf8proc_int32_t& code_point) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                          static_cast<utf8proc_ssize_t>(text.size()), &code_point);
}

bool HasCase(char32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code_point));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

}  // namespace

bool IsValidUtf8(std::string_view bytes) { return simdjson::validate_utf8(bytes); }

std::string_view ValidUtf8Prefix(std::string_view bytes) {
  size_t valid = 0;
  utf8proc_int32_t code_point = 0;
  while (valid < bytes.size()) {
    const utf8proc_ssize_t size = Decode(bytes.substr(valid), code_point);
    if (size < 0) break;
    valid += size;
  }
  return bytes.substr(0, valid);
}

std::string RepairUtf8(std::string_view bytes, std::string_view replacement) {
  if (IsValidUtf8(bytes)) return std::string(bytes);
  std::string text;
  while (true) {
    const std::string_view valid = ValidUtf8Prefix(bytes);
    text += valid;
    if (valid.size() == bytes.size()) return text;
    text += replacement;
    bytes.remove_prefix(valid.size() + 1);
  }
}

char32_t TakeCodePoint(std::string_view& text) {
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t size = Decode(text, code_point);
  text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  return size < 0 ? kReplacementCharacter : code_point;
}

void AppendCodePoint(char32_t code_point, std::string& out) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  out.append(reinterpret_cast<const char*>(bytes.data()), size);
}

void AppendUpperCase(std::string_view text, std::string& out) {
  while (!text.empty()) {
    const auto code_point = static_cast<utf8proc_int32_t>(TakeCodePoint(text));
    // A letter whose capital is several letters, such as ß, folds to their small forms.
    std::array<utf8proc_int32_t, 4> letters{};
    utf8proc_ssize_t count =
        utf8proc_decompose_char(code_point, letters.data(), letters.size(), UTF8PROC_CASEFOLD, nullptr);
    if (count < 2 || utf8proc_category(code_point) == UTF8PROC_CATEGORY_LU) {
      letters[0] = code_point;
      count = 1;
    }
    for (utf8proc_ssize_t i = 0; i < count; ++i) AppendCodePoint(utf8proc_toupper(letters[i]), out);
  }
}

void AppendLowerCase(std::string_view text, std::string& out) {
  for (char32_t previous = 0; !text.empty();) {
    const char32_t code_point = TakeCodePoint(text);
    std::string_view rest = text;
    if (code_point == U'Σ' && HasCase(previous) && (rest.empty() || !HasCase(TakeCodePoint(rest)))) {
      out += "ς";
    } else if (code_point == U'İ') {
      out += "i\u0307";
    } else {
      AppendCodePoint(utf8proc_tolower(static_cast<utf8proc_int32_t>(code_point)), out);
    }
    previous = code_point;
  }
}

}  // namespace weir
