// Where the shell's statements come from: a line editor on a terminal, or else plain lines.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

class StatementReader {
 public:
  struct Language {
    // Whether Enter ends the input, rather than beginning another line of it.
    std::function<bool(std::string_view text)> is_complete;
    std::function<bool(std::string_view text)> may_be_remembered;
    // The words to complete, inside quotes or outside.
    std::function<std::vector<std::string>(bool quoted)> words;
  };

  static std::unique_ptr<StatementReader> Make(Language language);
  virtual ~StatementReader() = default;

  virtual bool is_interactive() const = 0;
  // Nothing at the end of the input. Empty if the user gives up on it, or once `stop` is requested.
  virtual std::optional<std::string> Read(const std::stop_token& stop) = 0;
};

}  // namespace weir
