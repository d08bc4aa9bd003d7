// Scripts that teach a shell to complete `weir` commands.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir {

struct CommandOutline {
  std::string name;
  std::string summary;
  // Such as "--detach".
  std::vector<std::string> flags;
  bool takes_job_id = false;
};

// `shell` is "bash", "zsh" or "fish".
std::string CompletionScript(std::string_view shell, const std::vector<CommandOutline>& commands);

}  // namespace weir
