#include "sql/error.h"

#include <absl/strings/cord.h>

#include <algorithm>

#include "common/base/utf8.h"
#include "sql/masking.h"

namespace weir::sql {
namespace {

// A Status can carry only text, so an error is drawn when it gets its place.
constexpr const char* kDrawingPayload = "weir.sql/drawing";
constexpr const char* kHintPayload = "weir.sql/hint";
// Of a longer line, this many bytes are shown on each side of the caret.
constexpr size_t kContextBytes = 100;

absl::Cord CordOf(std::string_view text) { return absl::Cord(absl::string_view(text.data(), text.size())); }

Status WithHint(Status status, std::string_view hint) {
  if (!hint.empty()) status.SetPayload(kHintPayload, CordOf(hint));
  return status;
}

struct Position {
  size_t line;
  size_t line_begin;
  // As a message begins.
  std::string text;
};

Position Locate(const Span& span) {
  const SourceText& source = *span.source;
  const std::string_view before = std::string_view(source.text).substr(0, span.begin);
  const size_t line_begin = before.rfind('\n') + 1;
  const size_t line = source.first_line + std::ranges::count(before, '\n');
  const size_t column = CountCharacters(before.substr(line_begin)) + 1;
  return {line, line_begin, source.is_file ? fmt::format("{}:{}:{}", source.name, line, column) : source.name};
}

// The span's line with carets under the span, or nothing if the line is empty.
std::string DrawLine(const Span& span, const Position& position) {
  const std::string_view text = span.source->masked;
  const size_t line_end = std::min(text.find_first_of("\r\n", span.begin), text.size());
  size_t first = span.begin - std::min<size_t>(span.begin - position.line_begin, kContextBytes);
  size_t last = std::min(line_end, span.begin + kContextBytes);
  while (first < span.begin && !StartsCharacter(text[first])) ++first;
  while (last > span.begin && last < line_end && !StartsCharacter(text[last])) --last;

  const std::string before =
      fmt::format("{}{}", first > position.line_begin ? "..." : "", text.substr(first, span.begin - first));
  const std::string_view rest = text.substr(span.begin, last - span.begin);
  std::string line = fmt::format("{}{}{}", before, rest, last < line_end ? "..." : "");
  if (line.empty()) return "";
  std::ranges::replace_if(line, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  const size_t carets = std::max<size_t>(1, CountCharacters(rest.substr(0, span.end - span.begin)));
  const std::string number = std::to_string(position.line);
  return fmt::format("\n  {} | {}\n  {} | {}{}", number, line, std::string(number.size(), ' '),
                     std::string(CountCharacters(before), ' '), std::string(carets, '^'));
}

bool HoldsSecret(const Span& span) {
  const size_t length = span.end - span.begin;
  return span.source->masked.compare(span.begin, length, span.source->text, span.begin, length) != 0;
}

std::string Draw(const Span& span, std::string_view problem) {
  // The parser quotes the token that it did not expect.
  if (problem.starts_with("expected ") && HoldsSecret(span)) problem = problem.substr(0, problem.find(", found "));
  const Position position = Locate(span);
  return fmt::format("{}: error: {}{}", position.text, problem, DrawLine(span, position));
}

}  // namespace

SourceTextPtr SourceText::OfFile(std::string name, std::string_view text, uint32_t first_line) {
  return std::make_shared<const SourceText>(
      SourceText{std::move(name), std::string(text), MaskSecrets(text), first_line});
}

SourceTextPtr SourceText::OfProgram(std::string place, std::string_view text) {
  return std::make_shared<const SourceText>(
      SourceText{.name = std::move(place), .text = std::string(text), .masked = MaskSecrets(text), .is_file = false});
}

Status SqlError(const Span& span, std::string_view problem, std::string_view hint) {
  return WithHint(At(span, InvalidArgument("{}", problem)), hint);
}

Status NotSupported(const Span& span, std::string_view feature, std::string_view hint) {
  return WithHint(At(span, Unsupported("{} is not supported", feature)), hint);
}

Status At(const Span& span, Status status) {
  if (status.ok() || span.source == nullptr || status.GetPayload(kDrawingPayload)) return status;
  status.SetPayload(kDrawingPayload, CordOf(Draw(span, Message(status))));
  return status;
}

Status RenderError(const Status& error, std::string_view name) {
  const auto drawing = error.GetPayload(kDrawingPayload);
  std::string text = drawing ? std::string(*drawing) : fmt::format("{}: error: {}", name, Message(error));
  if (const auto hint = error.GetPayload(kHintPayload)) text += "\nhint: " + std::string(*hint);
  return {error.code(), text};
}

std::string RenderWarning(const Warning& warning) {
  if (warning.span.source == nullptr) return warning.text;
  return fmt::format("{}: {}", Locate(warning.span).text, warning.text);
}

}  // namespace weir::sql
