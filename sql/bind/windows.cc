#include "sql/bind/windows.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "common/base/strings.h"

namespace weir::sql {
namespace {

struct WindowForm {
  std::string_view function;
  Window::Kind kind;
  // The names of its intervals, in order. OFFSET is optional.
  std::string_view parameters;
};

constexpr std::array<WindowForm, 4> kWindowForms = {{
    {"TUMBLE", Window::Kind::kTumble, "SIZE,OFFSET"},
    {"HOP", Window::Kind::kHop, "SLIDE,SIZE,OFFSET"},
    {"CUMULATE", Window::Kind::kCumulate, "STEP,SIZE,OFFSET"},
    {"SESSION", Window::Kind::kSession, "GAP"},
}};

// A row is in at most this many windows.
constexpr int64_t kMostOverlap = 1'000'000;

// The argument for each parameter, or null.
StatusOr<std::vector<const ast::Term*>> MatchArguments(const ast::Name& function,
                                                       std::span<const std::string_view> parameters,
                                                       std::span<const ast::WindowFunction::Argument> arguments) {
  const std::string usage =
      "its intervals are " + JoinText(std::vector<std::string>(parameters.begin(), parameters.end()), ", ");
  std::vector<const ast::Term*> terms(parameters.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [name, value] = arguments[i];
    const size_t index = name.text.empty() ? i : std::ranges::find(parameters, name.text) - parameters.begin();
    if (index >= terms.size() || terms[index] != nullptr)
      return SqlError(value->span, function.text + " does not take this argument", usage);
    terms[index] = value.get();
  }
  for (size_t i = 0; i < terms.size(); ++i) {
    if (terms[i] == nullptr && parameters[i] != "OFFSET")
      return SqlError(function.span, fmt::format("{} needs its {}", function.text, parameters[i]), usage);
  }
  return terms;
}

}  // namespace

bool IsWindowFunction(std::string_view function) {
  return std::ranges::find(kWindowForms, function, &WindowForm::function) != kWindowForms.end();
}

StatusOr<Window> BindWindow(const ast::Name& function, const ExprPtr& time, const Span& time_span,
                            std::span<const ast::WindowFunction::Argument> intervals, PlanContext& context) {
  if (!time->type.is_timestamp()) {
    return SqlError(time_span, fmt::format("{} needs a TIMESTAMP or TIMESTAMP_LTZ column, not {}", function.text,
                                           time->type.ToString()));
  }
  const WindowForm& form = *std::ranges::find(kWindowForms, function.text, &WindowForm::function);
  const std::vector<std::string_view> parameters = SplitText(form.parameters, ',');
  WEIR_ASSIGN_OR_RETURN(const std::vector<const ast::Term*> terms, MatchArguments(function, parameters, intervals));
  Window window{.kind = form.kind, .time = time->column, .local_zone = time->type.id() == TypeId::kTimestampLtz};
  const Scope no_columns;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (terms[i] == nullptr) continue;
    const std::string what = fmt::format("the {} of {}", ToLower(parameters[i]), function.text);
    WEIR_ASSIGN_OR_RETURN(const Millis length,
                          TermBinder(context, no_columns, function.text).BindDuration(*terms[i], what));
    if (length <= 0 && parameters[i] != "OFFSET") return SqlError(terms[i]->span, what + " must be more than 0");
    (parameters[i] == "OFFSET"                           ? window.offset
     : parameters[i] == "SIZE" || parameters[i] == "GAP" ? window.size
                                                         : window.slide) = length;
  }
  if (form.kind == Window::Kind::kCumulate && window.size % window.slide != 0) {
    return SqlError(function.span, "the size of CUMULATE must be a multiple of its step");
  }
  if (window.slide != 0 && window.size / window.slide > kMostOverlap) {
    return SqlError(function.span,
                    fmt::format("this {} puts each row in more than {} windows", function.text, kMostOverlap));
  }
  const Type bound = Type::Timestamp(3).WithNullable(false);
  window.start = context.columns.Add("window_start", bound);
  window.end = context.columns.Add("window_end", bound);
  window.last_instant = context.columns.Add("window_time", Type(time->type.id(), 3).WithNullable(false));
  return window;
}

}  // namespace weir::sql
