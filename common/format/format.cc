#include "common/format/format.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"

namespace weir {
namespace {

constexpr auto kOtherFlinkFormats =
    std::to_array<std::string_view>({"debezium-avro-confluent", "ogg-json", "orc", "parquet", "protobuf"});

constexpr std::array kOptionsOfTable = {kDeadLetterOption, declare::Switch(kInferredColumns, "")};

}  // namespace

std::shared_ptr<const Format> MakeFormat(const Type& row_type, TableOptions& options, const FormatUse& use) {
  options.Declare(kOptionsOfTable);
  options.Declare({&kFormatOption, 1}, use.prefix);
  const std::string name = options.Required(use.prefix + "format");
  if (name.empty()) return nullptr;
  options.TolerateUnknown(use.prefix + name + ".");
  const bool inferred = options.Switch(kInferredColumns);
  std::vector<std::string> names;
  for (const FormatFactory& entry : RegisteredFormats()) {
    names.emplace_back(entry.name);
    if (entry.name != name) continue;
    options.Declare(entry.options, use.prefix + name + ".");
    return entry.make({row_type, use.prefix + name, use, inferred}, options);
  }
  const std::string offer = "the formats are " + JoinText(names, ", ");
  if (std::ranges::count(kOtherFlinkFormats, name) > 0) {
    options.Fail(Unsupported("the format '{}' is not supported; {}", name, offer));
  } else {
    const std::string hint = DidYouMean(name, names);
    options.Fail(InvalidArgument("unknown format {}; {}", Quoted(name), hint.empty() ? offer : hint));
  }
  return nullptr;
}

bool IgnoresParseErrors(const std::string& format, TableOptions& options) {
  return options.Switch(format + ".ignore-parse-errors") && !options.Has("dead-letter.path");
}

std::string CureForBadRecord(std::string_view format) {
  return fmt::format(
      "correct it, set 'dead-letter.path' to put bad rows aside, or set '{}.ignore-parse-errors' = 'true' to pass over "
      "what is bad",
      format);
}

}  // namespace weir
