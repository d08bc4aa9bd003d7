// Which files make the next version of a table that is watched under 'reread' or 'diff'.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "connectors/filesystem/watch/file_poller.h"

namespace weir {

class VersionChoice {
 public:
  using Files = std::vector<FileSplit>;
  using Filter = std::function<bool(const FileSplit&)>;

  // Under 'diff' a version is all files, and under 'reread' those that have changed.
  static StatusOr<std::unique_ptr<VersionChoice>> Make(std::shared_ptr<const FileTable> table, const Split& split);
  virtual ~VersionChoice() = default;

  // Polls if it is time, and gives a version if there is a new one. It has no file that `is_unfit`.
  virtual StatusOr<std::optional<Files>> Next(const Filter& is_unfit, std::vector<std::string>& warnings) = 0;
  // The last that Next gave has been read. These are its files, each at its end.
  virtual void Accept(const Files& files) = 0;

  // Whether any version has been accepted.
  [[nodiscard]] virtual bool started() = 0;
  [[nodiscard]] virtual FilePoller& poller() = 0;
  [[nodiscard]] virtual std::string Position() = 0;
};

}  // namespace weir
