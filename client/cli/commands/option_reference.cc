// `weir options`, whose output is docs/options.md.
#include <array>
#include <string>

#include "client/cli/commands/commands.h"
#include "common/base/options/options.h"
#include "common/base/strings.h"

namespace weir {
namespace {

constexpr std::string_view kIntroduction = R"(# Options

`weir options` prints this page. Set an option with `--set KEY=VALUE`, with `SET 'KEY' = 'VALUE';` in a script, or in
a daemon's YAML file (`--config`).

Keys are Flink's wherever the meaning is the same. A key that only tunes Flink is accepted with a notice. An unknown
key is refused, except in a script's `SET`, where it gets a warning. Durations are written as `500 ms`, `10 s`, `5 min`
or `1 h`, and sizes as `64kb`, `256mb` or `1gb`.
)";

struct OptionSection {
  OptionScope scope;
  std::string_view title;
  std::string_view introduction;
};

constexpr std::array<OptionSection, 5> kOptionSections = {{
    {OptionScope::kJob, "Jobs",
     "`SET` in a script overrides the client's `--set`, which overrides the value that the coordinator was given."},
    {OptionScope::kCoordinator, "The coordinator", "For `weir-coordinator` and `weir run`."},
    {OptionScope::kWorker, "Workers", "For `weir-worker` and `weir run`."},
    {OptionScope::kDaemon, "Both daemons", "`weir run` logs only errors unless it is given a level."},
    {OptionScope::kClient, "The client", "For `weir` itself."},
}};

// "a|b" as "`a`, `b`".
std::string CodeList(std::string_view words) {
  std::vector<std::string> parts;
  for (const std::string_view word : SplitText(words, '|')) parts.push_back(fmt::format("`{}`", word));
  return JoinText(parts, ", ");
}

std::string ValuesOf(const OptionSpec& option) {
  switch (option.kind) {
    case OptionKind::kSwitch: return CodeList("true|false");
    case OptionKind::kInteger:
    case OptionKind::kNumber: {
      const std::string_view kind = option.kind == OptionKind::kInteger ? "integer" : "number";
      if (option.max >= INT32_MAX) return fmt::format("{} from {}", kind, option.min);
      return fmt::format("{} from {} to {}", kind, option.min, option.max);
    }
    case OptionKind::kDuration: return "duration";
    case OptionKind::kBytes: return "size";
    case OptionKind::kChoice: return CodeList(option.choices);
    case OptionKind::kTimeZone: return "time zone";
    case OptionKind::kText: break;
  }
  return "text";
}

}  // namespace

ExitStatus OptionsCommand(const Arguments& /*arguments*/, Console& console) {
  std::string page(kIntroduction);
  for (const OptionSection& section : kOptionSections) {
    page += fmt::format("\n## {}\n\n{}\n\n| Key | Values | Default | Meaning |\n| --- | --- | --- | --- |\n",
                        section.title, section.introduction);
    for (const OptionSpec* option : AllOptions()) {
      if (option->scope != section.scope) continue;
      page += fmt::format("| `{}` | {} | {} | {}{} |\n", option->key, ValuesOf(*option),
                          option->default_value.empty() ? "none" : CodeList(option->default_value), option->help,
                          option->aliases.empty() ? "" : fmt::format(" Also spelled {}.", CodeList(option->aliases)));
    }
  }
  return Conclude(console.Write(page), console);
}

}  // namespace weir
