// The commands that give a job another script, or take it on.
#include "client/cli/commands/commands.h"

namespace weir {

ExitStatus ResumeCommand(const Arguments& /*arguments*/, Console& console) {
  return Conclude(Unsupported("`weir resume` is not supported"), console, ExitStatus::kRefused);
}

ExitStatus ApplyCommand(const Arguments& /*arguments*/, Console& console) {
  return Conclude(Unsupported("`weir apply` is not supported"), console, ExitStatus::kRefused);
}

}  // namespace weir
