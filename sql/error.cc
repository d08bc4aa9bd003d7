#include "sql/error.h"

#include <absl/strings/cord.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "common/base/utf8.h"
#include "sql/masking.h"

namespace weir::sql {
namespace {

constexpr const char* kSpanPayload = "weir.sql/span";
constexpr const char* kHintPayload = "weir.sql/hint";
// Of a longer line, this many bytes are shown on each side of the caret.
constexpr size_t kContextBytes = 100;

Status WithHint(Status status, std::string_view hint) {
  if (!hint.empty()) status.SetPayload(kHintPayload, absl::Cord(absl::string_view(hint.data(), hint.size())));
  return status;
}

std::optional<Span> SpanOf(const Status& status) {
  const auto payload = status.GetPayload(kSpanPayload);
  if (!payload) return std::nullopt;
  Span span;
  std::memcpy(&span, std::string(*payload).data(), sizeof(span));
  return span;
}

// The parser quotes the token that it did not expect.
std::string WithoutFoundToken(std::string_view message) {
  const size_t found = message.starts_with("expected ") ? message.find(", found ") : std::string_view::npos;
  return std::string(message.substr(0, found));
}

}  // namespace

Status SqlError(Span span, std::string_view problem, std::string_view hint) {
  return WithHint(At(span, InvalidArgument("{}", problem)), hint);
}

Status NotSupported(Span span, std::string_view feature, std::string_view hint) {
  return WithHint(At(span, Unsupported("{} is not supported", feature)), hint);
}

Status At(Span span, Status status) {
  if (!status.ok() && !SpanOf(status)) {
    status.SetPayload(kSpanPayload, absl::Cord(absl::string_view(reinterpret_cast<const char*>(&span), sizeof(span))));
  }
  return status;
}

ErrorRenderer::Position ErrorRenderer::Locate(Span span) const {
  const std::string_view before = script_.substr(0, span.begin);
  const size_t line_begin = before.rfind('\n') + 1;
  const auto after = sections_.upper_bound(span.begin);
  const bool in_section = after != sections_.begin();
  const size_t line = std::ranges::count(before.substr(in_section ? std::prev(after)->first : 0), '\n') + 1;
  const size_t column = CountCharacters(before.substr(line_begin)) + 1;
  const Section section = in_section ? std::prev(after)->second : Section{std::string(file_name_), true};
  return {line, line_begin, section.is_file ? fmt::format("{}:{}:{}", section.place, line, column) : section.place};
}

Status ErrorRenderer::Render(const Status& error) const {
  const std::optional<Span> span = SpanOf(error);
  if (!span) return {error.code(), fmt::format("{}: error: {}", file_name_, Message(error))};

  const Position position = Locate(*span);
  const size_t line_end = std::min(script_.find_first_of("\r\n", span->begin), script_.size());
  size_t first = span->begin - std::min<size_t>(span->begin - position.line_begin, kContextBytes);
  size_t last = std::min(line_end, span->begin + kContextBytes);
  while (first < span->begin && !StartsCharacter(script_[first])) ++first;
  while (last > span->begin && last < line_end && !StartsCharacter(script_[last])) --last;

  const std::string masked = MaskSecrets(script_);
  std::string before = first > position.line_begin ? "..." : "";
  before += masked.substr(first, span->begin - first);
  const std::string rest = masked.substr(span->begin, last - span->begin);
  const size_t length = span->end - span->begin;
  const bool is_secret = masked.substr(span->begin, length) != script_.substr(span->begin, length);
  const std::string message = is_secret ? WithoutFoundToken(Message(error)) : std::string(Message(error));
  std::string line = fmt::format("{}{}{}", before, rest, last < line_end ? "..." : "");
  std::ranges::replace_if(line, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  const size_t carets = std::max<size_t>(1, CountCharacters(rest.substr(0, length)));

  const std::string number = std::to_string(position.line);
  std::string text = fmt::format("{}: error: {}", position.text, message);
  if (!line.empty() || sections_.empty()) {
    text += fmt::format("\n  {} | {}\n  {} | {}{}", number, line, std::string(number.size(), ' '),
                        std::string(CountCharacters(before), ' '), std::string(carets, '^'));
  }
  if (const auto hint = error.GetPayload(kHintPayload)) text += "\nhint: " + std::string(*hint);
  return {error.code(), text};
}

std::string ErrorRenderer::Render(const Warning& warning) const {
  return fmt::format("{}: {}", Locate(warning.span).text, warning.text);
}

}  // namespace weir::sql
