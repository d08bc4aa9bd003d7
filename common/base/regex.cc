#include "common/base/regex.h"

#include <pcre2.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "common/base/strings.h"

namespace weir {
namespace {

// The classes that Java names otherwise, as they are written inside brackets.
constexpr std::array<std::pair<std::string_view, std::string_view>, 20> kJavaClasses = {
    {{"Alpha", "a-zA-Z"},
     {"Lower", "a-z"},
     {"Upper", "A-Z"},
     {"Digit", "0-9"},
     {"Alnum", "a-zA-Z0-9"},
     {"XDigit", "0-9a-fA-F"},
     {"Punct", "[:punct:]"},
     {"Graph", "[:graph:]"},
     {"Print", "[:print:]"},
     {"Blank", " \\t"},
     {"Space", "\\s"},
     {"Cntrl", "[:cntrl:]"},
     {"ASCII", "\\x00-\\x7f"},
     {"IsAlphabetic", "\\p{L}"},
     {"IsLetter", "\\p{L}"},
     {"IsDigit", "\\p{Nd}"},
     {"InHiragana", "\\x{3040}-\\x{309f}"},
     {"InKatakana", "\\x{30a0}-\\x{30ff}"},
     {"InCyrillic", "\\x{400}-\\x{4ff}"},
     {"InCJKUnifiedIdeographs", "\\x{4e00}-\\x{9fff}"}}};

// Rewrites what PCRE2 spells differently: \u, named classes, and classes that nest or intersect.
class JavaSyntax {
 public:
  explicit JavaSyntax(std::string_view pattern) : rest_(pattern) {}

  std::string Translate() {
    std::string out;
    while (!rest_.empty()) {
      if (rest_.starts_with("\\Q")) {
        out += Take(std::min(rest_.find("\\E"), rest_.size() - 2) + 2);
      } else if (rest_.starts_with("\\p") || rest_.starts_with("\\P")) {
        const bool negated = rest_[1] == 'P';
        out += (negated ? "[^" : "[") + TakeProperty() + "]";
      } else {
        out += rest_[0] == '[' ? TakeClass(0) : TakeAtom();
      }
    }
    return out;
  }

 private:
  std::string Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return std::string(taken);
  }

  std::string TakeAtom() {
    if (rest_.starts_with("\\u")) return "\\x{" + Take(6).substr(2) + "}";
    return Take(rest_[0] == '\\' ? 2 : 1);
  }

  std::string TakeProperty() {
    Take(2);
    std::string name = Take(rest_.starts_with('{') ? std::min(rest_.find('}'), rest_.size()) + 1 : 1);
    std::erase_if(name, [](char c) { return c == '{' || c == '}'; });
    for (const auto& [java, members] : kJavaClasses) {
      if (name == java) return std::string(members);
    }
    return "\\p{" + name.substr(name.starts_with("Is") ? 2 : 0) + "}";
  }

  // Gives a pattern for one character.
  std::string TakeClass(int depth) {
    constexpr int kDeepest = 32;
    Take(1);
    const bool negated = rest_.starts_with('^');
    Take(negated ? 1 : 0);
    std::string conditions;
    std::string members;
    std::vector<std::string> nested;
    const auto either = [&] {
      if (!members.empty()) nested.push_back("[" + std::exchange(members, {}) + "]");
      return "(?:" + JoinText(std::exchange(nested, {}), "|") + ")";
    };
    for (bool first = true; first || !rest_.starts_with(']'); first = false) {
      if (rest_.empty() || depth > kDeepest) return "[";
      if (rest_.starts_with("&&")) {
        Take(2);
        conditions += "(?=" + either() + ")";
      } else if (rest_[0] == '[') {
        nested.push_back(TakeClass(depth + 1));
      } else if (rest_.starts_with("\\P")) {
        nested.push_back("[^" + TakeProperty() + "]");
      } else {
        const bool is_set = rest_.size() > 1 && rest_[0] == '\\' &&
                            std::string_view("pwWdDsS").find(rest_[1]) != std::string_view::npos;
        if (rest_[0] == ':' || rest_[0] == '^' || rest_[0] == '.' || rest_[0] == '=') members += '\\';
        members += rest_.starts_with("\\p") ? TakeProperty() : TakeAtom();
        if (is_set && rest_.starts_with('-')) members += "\\" + Take(1);
      }
    }
    Take(1);
    if (conditions.empty() && nested.empty()) return (negated ? "[^" : "[") + members + "]";
    const std::string one = conditions + either();
    return negated ? "(?:(?!" + one + ")[\\s\\S])" : "(?:" + one + ")";
  }

  std::string_view rest_;
};

template <auto kFree>
struct FreeWith {
  void operator()(auto* pointer) const { kFree(pointer); }
};

std::string Pcre2Message(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

}  // namespace

struct Regex::Compiled {
  std::unique_ptr<pcre2_code, FreeWith<pcre2_code_free>> code;
  std::unique_ptr<pcre2_match_data, FreeWith<pcre2_match_data_free>> match;
  std::unique_ptr<pcre2_match_context, FreeWith<pcre2_match_context_free>> limits;
  std::string pattern;
  std::string_view text;
};

Regex::Regex(std::unique_ptr<Compiled> compiled) : compiled_(std::move(compiled)) {}
Regex::Regex(Regex&& other) noexcept = default;
Regex& Regex::operator=(Regex&& other) noexcept = default;
Regex::~Regex() = default;

StatusOr<Regex> Regex::Compile(std::string_view java_pattern) {
  constexpr uint32_t kMostSteps = 50'000'000;
  constexpr uint32_t kMostHeapKilobytes = 256 << 10;
  const std::string pattern = JavaSyntax(java_pattern).Translate();
  auto compiled = std::make_unique<Compiled>();
  int error = 0;
  size_t offset = 0;
  compiled->code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.c_str()), pattern.size(),
                                     PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr));
  if (!compiled->code)
    return InvalidArgument("{} is not a regular expression: {}", Quoted(java_pattern), Pcre2Message(error));
  pcre2_jit_compile(compiled->code.get(), PCRE2_JIT_COMPLETE);
  compiled->match.reset(pcre2_match_data_create_from_pattern(compiled->code.get(), nullptr));
  compiled->limits.reset(pcre2_match_context_create(nullptr));
  pcre2_set_match_limit(compiled->limits.get(), kMostSteps);
  pcre2_set_heap_limit(compiled->limits.get(), kMostHeapKilobytes);
  compiled->pattern = java_pattern;
  return Regex(std::move(compiled));
}

int Regex::group_count() const { return static_cast<int>(pcre2_get_ovector_count(compiled_->match.get())) - 1; }

StatusOr<bool> Regex::Find(std::string_view text, size_t from) {
  Compiled& own = *compiled_;
  own.text = text;
  // PCRE2 refuses a null pointer, even to nothing.
  const auto* subject = reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
  const auto match = [&](uint32_t options) {
    return pcre2_match(own.code.get(), subject, text.size(), from, options | (from > 0 ? PCRE2_NO_UTF_CHECK : 0),
                       own.match.get(), own.limits.get());
  };
  int result = match(0);
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(PCRE2_NO_JIT);
  if (result >= PCRE2_ERROR_NOMATCH) return result >= 0;
  if (result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21)
    return InvalidArgument("{} is not UTF-8, so no pattern can be matched on it", Quoted(text));
  return InvalidArgument("the pattern {} is too costly on {} ({}); avoid repetitions inside repetitions",
                         Quoted(own.pattern), Quoted(text), Pcre2Message(result));
}

std::optional<std::string_view> Regex::Group(int index) const {
  const size_t* bounds = pcre2_get_ovector_pointer(compiled_->match.get()) + (2 * index);
  if (bounds[0] == PCRE2_UNSET) return std::nullopt;
  return compiled_->text.substr(bounds[0], bounds[1] - bounds[0]);
}

std::string EscapeForRegex(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (std::string_view("\\^$.|?*+()[]{}-&").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace weir
