#include "client/cli/commands/completion.h"

#include "common/base/options/options.h"
#include "common/base/strings.h"

namespace weir {
namespace {

constexpr std::string_view kListJobIds = "weir list 2>/dev/null | awk 'NR > 3 && NF > 1 { print $2 }'";

constexpr std::string_view kBashScript = R"(_weir() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} flags='' ids='' words=''
  case ${{COMP_WORDS[1]}} in
{cases}  esac
  if ((COMP_CWORD == 1)); then
    words='{commands}'
  elif [[ $before == --set ]]; then
    words='{keys}'
    compopt -o nospace 2>/dev/null
  elif [[ $before == --format ]]; then
    words='table csv json'
  elif [[ $word == -* ]]; then
    words=$flags
  elif [[ -n $ids && $COMP_CWORD == 2 ]]; then
    words=$({ids})
  fi
  # shellcheck disable=SC2207  # No word has a space.
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _weir weir
)";

std::string OptionAssignments() {
  std::vector<std::string> keys;
  for (const OptionSpec* option : AllOptions()) keys.push_back(fmt::format("{}=", option->key));
  return JoinText(keys, " ");
}

std::string BashScript(const std::vector<CommandOutline>& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const CommandOutline& command : commands) {
    names.push_back(command.name);
    cases += fmt::format("    {}) flags='{}'{} ;;\n", command.name, JoinText(command.flags, " "),
                         command.takes_job_id ? " ids=yes" : "");
  }
  return fmt::format(kBashScript, fmt::arg("cases", cases), fmt::arg("commands", JoinText(names, " ")),
                     fmt::arg("keys", OptionAssignments()), fmt::arg("ids", kListJobIds));
}

std::string FishScript(const std::vector<CommandOutline>& commands) {
  std::string script = fmt::format("function __weir_job_ids\n  {}\nend\n", kListJobIds);
  for (const CommandOutline& command : commands) {
    script +=
        fmt::format("complete -c weir -f -n __fish_use_subcommand -a {} -d \"{}\"\n", command.name, command.summary);
    const std::string rule = fmt::format("complete -c weir -n '__fish_seen_subcommand_from {}'", command.name);
    if (command.takes_job_id) script += rule + " -a '(__weir_job_ids)'\n";
    for (const std::string& flag : command.flags) {
      std::string values;
      if (flag == "--set") values = OptionAssignments();
      if (flag == "--format") values = "table csv json";
      script += fmt::format("{} -l {}{}\n", rule, flag.substr(2), values.empty() ? "" : " -x -a '" + values + "'");
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(std::string_view shell, const std::vector<CommandOutline>& commands) {
  if (shell == "fish") return FishScript(commands);
  return (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") + BashScript(commands);
}

}  // namespace weir
