// Writes docs/table-options.md from what connectors and formats declare.
#include <algorithm>
#include <cstdlib>

#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/format/format.h"
#include "common/storage/file_system.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using Kind = DeclaredOption::Kind;

std::string Code(std::string_view text) { return fmt::format("`{}`", text); }

std::string ValuesOf(const DeclaredOption& option) {
  switch (option.kind) {
    case Kind::kPath: return "path";
    case Kind::kSwitch: return "`true`, `false`";
    case Kind::kNumber: return "number";
    case Kind::kDuration: return "duration";
    case Kind::kByteSize: return "size";
    case Kind::kInteger:
      if (option.min < 0) return "integer";
      return option.max == INT64_MAX ? fmt::format("{} or more", option.min)
                                     : fmt::format("{} to {}", option.min, option.max);
    case Kind::kChoice: {
      std::vector<std::string> choices;
      for (const std::string_view choice : SplitText(option.choices, '|')) choices.push_back(Code(choice));
      return JoinText(choices, ", ");
    }
    default: return "text";
  }
}

std::string RowOf(const DeclaredOption& option) {
  std::string values = ValuesOf(option);
  if (option.secrecy == Secrecy::kSecret) values = "secret";
  if (option.secrecy == Secrecy::kReferences) values += " or reference";
  std::string meaning(option.meaning);
  if (!option.former_key.empty()) meaning += fmt::format(" Its older name is `{}`.", option.former_key);
  const std::string fallback = option.fallback.empty() ? "" : Code(option.fallback);
  return fmt::format("| `{}`{} | {} | {} | {} |\n", option.key,
                     option.voids_positions == VoidsPositions::kNever ? "" : " †", values,
                     option.required ? "required" : fallback, meaning);
}

class Reference {
 public:
  void AddHeading(std::string_view text) { page_ += fmt::format("\n{}\n", text); }

  // What a section shares with an earlier one stands only there.
  void AddOptions(std::string_view name, std::span<const DeclaredOption> all) {
    Section own = {name, {all.begin(), all.end()}};
    std::erase_if(own.options,
                  [](const DeclaredOption& option) { return option.meaning.empty() && option.kind == Kind::kText; });
    const auto base = std::ranges::find_if(
        sections_, [&](const Section& earlier) { return 2 * Shared(earlier, own) > earlier.options.size() + 2; });
    std::vector<DeclaredOption> shown = own.options;
    if (base != sections_.end()) {
      std::erase_if(shown, [&](const DeclaredOption& option) { return base->Has(option); });
      const std::string others =
          KeysOf(base->options, [&](const DeclaredOption& option) { return FindKey(own, option) == nullptr; });
      page_ += fmt::format("\nIt takes those of `{}`{}.", base->name, others.empty() ? "" : ", except " + others);
      page_ += shown.empty() ? "\n" : " It adds or changes these:\n";
    } else if (shown.empty()) {
      page_ += "\nIt has none of its own.\n";
    }
    std::string rows;
    for (const DeclaredOption& option : shown) {
      if (option.kind != Kind::kRefused && option.kind != Kind::kOnlyTunesFlink) rows += RowOf(option);
    }
    if (!rows.empty()) page_ += "\n| Option | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n" + rows;
    AddList("Refused", shown, Kind::kRefused);
    AddList("Without effect, as they only tune Flink", shown, Kind::kOnlyTunesFlink);
    sections_.push_back(std::move(own));
  }

  const std::string& page() const { return page_; }

 private:
  struct Section {
    std::string_view name;
    std::vector<DeclaredOption> options;

    bool Has(const DeclaredOption& option) const { return std::ranges::count(options, RowOf(option), RowOf) > 0; }
  };

  static const DeclaredOption* FindKey(const Section& section, const DeclaredOption& option) {
    const auto found = std::ranges::find(section.options, option.key, &DeclaredOption::key);
    return found == section.options.end() ? nullptr : &*found;
  }

  static size_t Shared(const Section& a, const Section& b) {
    return std::ranges::count_if(a.options, [&](const DeclaredOption& option) { return b.Has(option); });
  }

  template <typename Filter>
  static std::string KeysOf(std::span<const DeclaredOption> options, Filter filter) {
    std::vector<std::string> keys;
    for (const DeclaredOption& option : options) {
      if (filter(option)) keys.push_back(Code(option.key));
    }
    return JoinText(keys, ", ");
  }

  void AddList(std::string_view title, std::span<const DeclaredOption> options, Kind kind) {
    const std::string keys = KeysOf(options, [&](const DeclaredOption& option) { return option.kind == kind; });
    if (!keys.empty()) page_ += fmt::format("\n{}: {}.\n", title, keys);
  }

  std::vector<Section> sections_;
  std::string page_ = R"(# Table options

What `WITH` takes for each connector and format. The page is [generated](development.md#generated-pages) from their
declarations. [Options](options.md) has those of jobs and daemons.

A `*` in a key stands for any name. The client makes a path absolute. A secret or a reference may be written as
[`${env:NAME}` or `${file:/path}`](connectors.md#secrets). An option with † says which rows the table has, so a source
[starts afresh](state-changes.md) if an edit points it at others.
)";
};

TEST(TableOptionReference, IsCurrent) {
  Reference reference;
  reference.AddHeading("## Any table");
  reference.AddOptions("", OptionsOfAnyTable());
  reference.AddHeading("## Connectors");
  for (const Connector& connector : RegisteredConnectors()) {
    if (connector.is_internal) continue;
    reference.AddHeading(fmt::format("### {}", connector.name));
    reference.AddOptions(connector.name, connector.options);
  }
  reference.AddHeading(
      "## Formats\n\nEach key follows the format's name and a dot, as in `csv.header` or "
      "`value.json.ignore-parse-errors`.");
  for (const FormatFactory& format : RegisteredFormats()) {
    reference.AddHeading(fmt::format("### {}", format.name));
    reference.AddOptions(format.name, format.options);
  }
  const std::string path = WEIR_SOURCE_DIR "/docs/table-options.md";
  FileSystem& files = *Must(FileSystem::For(path));
  if (std::getenv("WEIR_UPDATE_DOCS") != nullptr) ASSERT_OK(files.WriteAtomically(path, reference.page()));
  EXPECT_EQ(Must(files.ReadAll(path)), reference.page()) << "run this test with WEIR_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace weir
