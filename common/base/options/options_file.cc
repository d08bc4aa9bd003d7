#include <yaml-cpp/yaml.h>

#include "common/base/options/options.h"
#include "common/base/options/written_options.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"

namespace weir {
namespace {

Status Assign(Options& options, std::string_view key, std::string_view value, std::vector<std::string>& notices) {
  StatusOr<std::string> notice = SetAsWritten(options, key, value);
  if (!notice.ok()) return InvalidArgument("{}", Message(notice.status()));
  if (!notice->empty()) notices.push_back(*std::move(notice));
  return OkStatus();
}

// Nested keys join with dots.
Status AssignYaml(Options& options, const YAML::Node& node, const std::string& key, const std::string& path,
                  std::vector<std::string>& notices) {
  constexpr size_t kLongestKey = 200;  // Also ends a cycle of aliases.
  const std::string place = fmt::format("{}:{}", path, node.Mark().line + 1);
  if (node.IsNull() && key.empty()) return OkStatus();
  if (node.IsScalar() && !key.empty()) return Annotate(Assign(options, key, node.Scalar(), notices), place);
  if (!node.IsMap() || key.size() > kLongestKey) return InvalidArgument("{}: expected 'key: value'", place);
  for (const auto& entry : node) {
    const std::string inner = fmt::format("{}{}{}", key, key.empty() ? "" : ".", entry.first.as<std::string>());
    WEIR_RETURN_IF_ERROR(AssignYaml(options, entry.second, inner, path, notices));
  }
  return OkStatus();
}

}  // namespace

StatusOr<Options> LoadOptions(const std::string& yaml_path, std::span<const std::string> assignments,
                              std::vector<std::string>& notices) {
  Options options;
  if (!yaml_path.empty()) {
    try {
      WEIR_RETURN_IF_ERROR(AssignYaml(options, YAML::LoadFile(yaml_path), "", yaml_path, notices));
    } catch (const std::exception& error) {
      return InvalidArgument("cannot read options from '{}': {}", yaml_path, error.what());
    }
  }
  for (const std::string_view assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string_view::npos) {
      const std::string_view key = assignment.substr(0, assignment.find_first_of(": "));
      return InvalidArgument("--set takes KEY=VALUE, not {}",
                             Quoted(std::string(key) + ShownValue(key, assignment.substr(key.size()))));
    }
    WEIR_RETURN_IF_ERROR(
        Assign(options, TrimSpace(assignment.substr(0, equals)), assignment.substr(equals + 1), notices));
  }
  return options;
}

}  // namespace weir
