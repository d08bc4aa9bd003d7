#include "sql/job_text.h"

#include <algorithm>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

constexpr std::string_view kEarlierLeftOut = "-- Earlier lines are left out.\n";
constexpr std::string_view kRestLeftOut = "\n-- The rest is left out.\n";

// Where the text of the statement before `index` ends, and its own begins.
size_t BorderBefore(std::span<const ast::Statement> statements, size_t index) {
  const std::string_view text = statements[0].span.source->text;
  if (index == 0) return text.starts_with("\uFEFF") ? 3 : 0;
  if (index == statements.size()) return text.size();
  const std::string_view before = text.substr(0, statements[index].span.begin);
  const size_t end = before.find(';', statements[index - 1].span.end) + 1;
  const size_t line_end = before.find('\n', end);
  if (line_end == std::string_view::npos) return before.size();
  return before.find("/*", end) < line_end ? end : line_end + 1;
}

}  // namespace

std::string ShownStatement(std::span<const ast::Statement> statements, size_t index) {
  const SourceText& source = *statements[index].span.source;
  const size_t end = BorderBefore(statements, index + 1);
  std::string shown;
  bool is_in_secret = false;
  for (size_t at = BorderBefore(statements, index); at < end; ++at) {
    // A secret does not show its length either.
    const bool was_in_secret = std::exchange(is_in_secret, source.masked[at] != source.text[at]);
    if (!is_in_secret) shown += source.text[at];
    if (is_in_secret && !was_in_secret) shown += kHiddenSecret;
  }
  // Another file may follow.
  if (end == source.text.size() && !shown.ends_with('\n')) shown += '\n';
  return RepairUtf8(shown);
}

void JobText::AddDefinition(std::string_view statement) {
  definitions_ += statement;
  if (definitions_.size() > 4 * kMaxJobTextBytes) definitions_.erase(0, definitions_.size() - (2 * kMaxJobTextBytes));
}

std::string JobText::With(std::string_view statement) const {
  if (definitions_.size() + statement.size() <= kMaxJobTextBytes) return fmt::format("{}{}", definitions_, statement);
  const size_t room = kMaxJobTextBytes - kEarlierLeftOut.size() - kRestLeftOut.size();
  const std::string_view own = ValidUtf8Prefix(statement.substr(0, room));
  std::string_view earlier = definitions_;
  if (earlier.size() + own.size() > room) {
    const size_t line_end = earlier.find('\n', earlier.size() + own.size() - room);
    earlier.remove_prefix(line_end == std::string_view::npos ? earlier.size() : line_end + 1);
  }
  return fmt::format("{}{}{}{}", earlier.size() < definitions_.size() ? kEarlierLeftOut : "", earlier, own,
                     own.size() < statement.size() ? kRestLeftOut : "");
}

}  // namespace weir::sql
