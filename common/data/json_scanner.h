// The syntax of JSON, with no knowledge of tables. It checks all that it passes over.
#pragma once

#include <string>
#include <string_view>

#include "common/base/scan.h"
#include "common/base/status.h"

namespace weir {

inline constexpr int kMaxJsonDepth = 500;

// Why parsing stopped.
struct JsonFault {
  const char* at = nullptr;
  // How far the text was looked at. If that is near its end, more text may clear the fault.
  const char* reach = nullptr;
  std::string problem;
  // Empty if none is known but to correct the text.
  std::string cure;
};

enum class JsonSyntax : uint8_t {
  kStrict,
  // Also NaN and Infinity, and control characters in strings, but for a line feed: that ends a broken record.
  kFile,
  // A line feed as well.
  kMessage,
};

// Works on text that is padded as scan.h asks. Each method takes the place where something starts,
// and returns the place after it, or nullptr and a fault(). It keeps no position, so it can go on after a fault. For
// one thread at a time.
class JsonScanner {
 public:
  explicit JsonScanner(JsonSyntax syntax = JsonSyntax::kStrict) : syntax_(syntax) {}

  static const char* SkipSpace(const char* p) {
    while (*p == ' ' || *p == '\n' || *p == '\r' || *p == '\t') ++p;
    return p;
  }
  static bool IsNull(const char* p) { return std::memcmp(p, "null", 4) == 0; }
  // The first byte that is a quote, a backslash, a control character or outside ASCII.
  static const char* SkipPlainText(const char* p) {
    return FindByte(p, [](ByteLanes bytes) { return (bytes == '"') | (bytes == '\\') | (bytes < ' '); });
  }

  // A string, from its opening quote. If it has escapes, `text` lasts only until the next string.
  const char* String(const char* p, std::string_view& text) {
    const char* stop = SkipPlainText(p + 1);
    if (*stop != '"') [[unlikely]]
      return RestOfString(p + 1, stop, text);
    text = {p + 1, stop};
    return stop + 1;
  }
  // Whether `text` is such a short-lived string.
  bool IsUnescaped(std::string_view text) const { return text.data() == unescaped_.data(); }

  const char* Number(const char* p);
  // A name and its colon, up to the value. It skips space before the name.
  const char* Key(const char* p, std::string_view& name);
  const char* SkipValue(const char* p, int depth = 0);
  // Appends a value without spaces, as Flink gives it for a STRING column. REQUIRES: it is valid.
  const char* WriteCompact(const char* p, std::string& out);

  // Calls `element` with the start of each element of an array, or of each key of an object. Like
  // the methods, it returns the place after that, or nullptr.
  template <typename Element>
  const char* ForEach(const char* p, Element element) {
    const char close = *p == '[' ? ']' : '}';
    p = SkipSpace(p + 1);
    if (*p == close) return p + 1;
    while ((p = element(p)) != nullptr) {
      p = SkipSpace(p);
      if (*p == close) return p + 1;
      if (*p != ',') return Expected(p, close == ']' ? "',' or ']'" : "',' or '}'");
      p = SkipSpace(p + 1);
    }
    return nullptr;
  }

  [[gnu::cold]] const char* Expected(const char* at, std::string_view what);
  [[gnu::cold]] const char* Fail(const char* at, const char* reach, std::string problem, std::string cure = "");
  // For an error as that of Decoder::Decode.
  [[gnu::cold]] const char* Fail(const char* at, const char* reach, const Status& error);
  const JsonFault& fault() const { return fault_; }

 private:
  const char* RestOfString(const char* start, const char* p, std::string_view& text);
  const char* Escape(const char* p);
  const char* NonFinite(const char* p);

  JsonSyntax syntax_;
  std::string unescaped_;
  JsonFault fault_;
};

}  // namespace weir
