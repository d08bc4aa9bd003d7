#include "sql/physical/describe.h"

#include <array>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/strings.h"
#include "common/plugin/user_function.h"

namespace weir::sql {
namespace {

template <typename Items, typename Show>
std::string ListOf(const Items& items, const Show& show, std::string_view separator = ", ") {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const auto& item : items) parts.push_back(show(item));
  return JoinText(parts, separator);
}

std::string Clause(std::string_view keyword, const std::string& text) {
  return text.empty() ? "" : fmt::format("{} {} ", keyword, text);
}

std::string WindowText(const Window& window) {
  constexpr std::array<std::string_view, 5> kNames = {"TUMBLE", "HOP", "CUMULATE", "SESSION", "window"};
  std::string text(kNames[static_cast<size_t>(window.kind)]);
  if (window.size != 0) text += " " + DurationText(window.size);
  if (window.slide != 0) text += " every " + DurationText(window.slide);
  if (window.offset != 0) text += " offset " + DurationText(window.offset);
  return text + (window.processing_time ? " in processing time " : " ");
}

class Describer {
 public:
  Describer(const Node& node, const ColumnTable& columns) : node_(node), columns_(columns) {}

  Description operator()(const step::Scan& scan) const {
    const std::string read =
        ListOf(scan.fields, [&](ColumnId id) { return columns_.name(id) + FieldsOf(columns_.type(id)); });
    const bool keeps_table = scan.diffs || scan.lookup == step::Scan::Lookup::kReplayed ||
                             (scan.lookup != step::Scan::Lookup::kNone && !scan.primary_key.empty());
    return {scan.lookup == step::Scan::Lookup::kNone ? "Source" : "LookupSource", scan.table.name,
            Clause("read", read) + Clause("watermark", scan.watermark ? Text(scan.watermark) : ""),
            keeps_table ? "the table's rows" : "", "as long as the table has them"};
  }
  Description operator()(const step::Values& values) const {
    return {"Values", "", Clause("rows", std::to_string(values.rows.size))};
  }
  Description operator()(const step::Calc& calc) const {
    return {"Calc", "", Clause("select", Items(calc.items)) + Where(calc.filters)};
  }
  Description operator()(const step::Union& /*all*/) const { return {"Union"}; }
  Description operator()(const step::Expand& expand) const {
    return {"Expand", "", Clause("grouping sets", std::to_string(expand.variants.size()))};
  }
  Description operator()(const step::Unnest& unnest) const { return {"Unnest", columns_.name(unnest.collection)}; }
  Description operator()(const step::Write& write) const {
    return {write.table ? "Sink" : "Results", write.table ? write.table->name : ""};
  }
  Description operator()(const step::User& user) const {
    const std::optional<ColumnId>& key = user.inputs[0].key;
    return {user.node->name, "", "C++ at " + user.node->place, key ? "what it declares for each key" : "",
            "until it clears that, or its TTL passes"};
  }
  Description operator()(const step::Normalize& normalize) const {
    // If a row of a change log expired, its delete would be lost.
    return {"Normalize", (normalize.version_time ? "versions " : "") + By(normalize.keys), "",
            "the last row of each key", normalize.marks.empty() ? "" : "as long as the table has it"};
  }
  Description operator()(const step::Remember& remember) const {
    return {"Remember", By(remember.identity), "so that a retraction equals its row",
            NamesOf(remember.columns, columns_) + " of each live row"};
  }
  Description operator()(const step::UpsertMaterialize& materialize) const {
    return {"UpsertMaterialize", By(materialize.keys), "", "the live rows of each key"};
  }
  Description operator()(const step::FinalResult& /*result*/) const {
    return {"FinalResult", "", "", "all live rows", "until the input ends"};
  }

  Description operator()(const step::Aggregate& aggregate) const {
    const std::string calls = Clause("compute", Calls(aggregate.calls));
    if (!aggregate.window) return {"GroupAggregate", By(aggregate.keys), calls, "a summary of each group"};
    return {"WindowAggregate", WindowText(*aggregate.window) + By(aggregate.keys), calls,
            "a summary of each group and window", std::string(kUntilClose)};
  }

  Description operator()(const step::WindowAssign& assign) const {
    const bool waits = assign.window.kind == Window::Kind::kSession;
    return {"WindowAssign", WindowText(assign.window) + By(assign.keys), "", waits ? "the rows of open sessions" : "",
            std::string(kUntilClose)};
  }

  Description operator()(const step::Join& join) const {
    constexpr std::array<std::string_view, 6> kKinds = {"INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"};
    const std::string keys = ListOf(join.keys, [&](const step::Join::Key& key) {
      return columns_.name(key.left) + " = " + columns_.name(key.right);
    });
    Description text{"Join", fmt::format("{} {}", kKinds[static_cast<size_t>(join.kind)], Clause("on", keys)),
                     Where(join.conditions), "the rows of both inputs"};
    switch (join.strategy) {
      case step::Join::Strategy::kRegular: break;
      case step::Join::Strategy::kWindow:
        text.kind = "WindowJoin";
        text.bound = kUntilClose;
        break;
      case step::Join::Strategy::kTemporal:
        text.kind = "TemporalJoin";
        text.state = "waiting rows, and versions of " + join.versioned_table;
        text.bound = "until the watermark passes them, but for each key's latest version";
        break;
      case step::Join::Strategy::kLookup:
        text.kind = "LookupJoin";
        text.state = join.broadcast ? "waiting rows" : "waiting rows, and a share of " + join.versioned_table;
        text.bound = "until the table is first loaded, and as long as it has them";
        if (join.broadcast)
          text.bound = "until " + join.versioned_table + " is first loaded; each worker holds that once, in memory";
        if (node_.traits.updating && !node_.inputs[1]->traits.bounded) {
          text.state += ", and what each live row met";
          text.bound.clear();
        }
        break;
      case step::Join::Strategy::kKeyLookup:
        text.kind = "KeyLookupJoin";
        text.details = "asks " + join.versioned_table + " for each batch's keys " + text.details;
        text.state = node_.traits.updating ? "what each live row met" : "";
        break;
      case step::Join::Strategy::kInterval:
        text.kind = "IntervalJoin";
        text.details +=
            fmt::format("left time - right time from {} to {}", DurationText(join.lower), DurationText(join.upper));
        text.bound = "until their interval has passed";
        break;
    }
    return text;
  }

  Description operator()(const step::Over& over) const {
    const bool general = over.order_kind == step::Over::Order::kGeneral;
    return {"Over", By(over.keys) + Order(over.order), Clause("compute", Calls(over.calls)),
            general ? "all rows" : "the current frame of each key"};
  }

  Description operator()(const step::Rank& rank) const {
    const std::string ranks = rank.last == step::Rank::kUnlimited
                                  ? fmt::format("ranks from {}", rank.first)
                                  : fmt::format("ranks {} to {}", rank.first, rank.last);
    const std::string subject = By(rank.keys) + Order(rank.order);
    if (rank.window)
      return {"WindowTopN", subject, ranks, "the top rows of each key and window", std::string(kUntilClose)};
    return {"TopN", subject, ranks, node_.inputs[0]->traits.updating ? "all live rows" : "the top rows of each key"};
  }

  Description operator()(const step::Deduplicate& deduplicate) const {
    return {"Deduplicate", (deduplicate.keep_last ? "last " : "first ") + By(deduplicate.keys),
            deduplicate.time ? "in event time" : "in order of arrival", "one row of each key"};
  }

  Description operator()(const step::Sort& sort) const {
    return {"Sort", Order(sort.order), "", "all rows",
            sort.by_event_time ? "until the watermark passes them" : "until the input ends"};
  }

  Description operator()(const step::Match& match) const {
    const std::string pattern =
        ListOf(match.variables, [](const step::Match::Variable& variable) { return variable.name; }, " ");
    return {"Match", By(match.keys) + Clause("pattern", pattern), "", "the rows of partial matches",
            match.within != 0 ? "for " + DurationText(match.within) : ""};
  }

 private:
  static constexpr std::string_view kUntilClose = "until the window closes";

  static std::string FieldsOf(const Type& type) {
    if (type.id() != TypeId::kRow) return "";
    return "(" + ListOf(type.fields(), [](const Field& field) { return field.name + FieldsOf(field.type); }) + ")";
  }

  std::string Text(const ExprPtr& expr) const { return ExprToString(*expr, columns_.fields()); }
  std::string By(const ColumnIds& keys) const { return Clause("by", NamesOf(keys, columns_)); }
  std::string Where(const Exprs& conditions) const {
    return Clause("where", ListOf(conditions, [&](const ExprPtr& condition) { return Text(condition); }, " AND "));
  }
  std::string Order(const std::vector<SortKey>& order) const {
    return Clause("order", ListOf(order, [&](const SortKey& key) {
                    return columns_.name(key.column) + (key.descending ? " DESC" : "");
                  }));
  }
  std::string Items(const Assignments& items) const {
    return ListOf(items, [&](const Assignment& item) {
      const std::string text = Text(item.expr);
      return text == columns_.name(item.id) ? text : text + " AS " + columns_.name(item.id);
    });
  }
  std::string Calls(const std::vector<AggregateCall>& calls) const {
    return ListOf(calls, [&](const AggregateCall& call) {
      return fmt::format("{}({}{}){}", UserFunctionName(call.function), call.distinct ? "DISTINCT " : "",
                         NamesOf(call.arguments, columns_),
                         call.filter ? " FILTER (" + columns_.name(*call.filter) + ")" : "");
    });
  }

  const Node& node_;
  const ColumnTable& columns_;
};

}  // namespace

Description Describe(const Node& node, const ColumnTable& columns) {
  Description text = std::visit(Describer(node, columns), node.step);
  for (std::string* part : {&text.subject, &text.details}) *part = std::string(TrimSpace(*part));
  return text;
}

std::string NamesOf(const ColumnIds& ids, const ColumnTable& columns) {
  return ListOf(ids, [&](ColumnId id) { return columns.name(id); });
}

std::string DurationText(Millis duration) {
  constexpr std::array<std::pair<Millis, std::string_view>, 4> kUnits = {
      {{86'400'000, "d"}, {3'600'000, "h"}, {60'000, "min"}, {1000, "s"}}};
  for (const auto& [length, unit] : kUnits) {
    if (duration != 0 && duration % length == 0) return fmt::format("{} {}", duration / length, unit);
  }
  return fmt::format("{} ms", duration);
}

std::string DelayText(const SinkGuarantee& guarantee, Millis checkpoint_interval) {
  std::vector<std::string> waits;
  if (!guarantee.other_wait.empty()) waits.push_back(guarantee.other_wait);
  if (guarantee.waits_for_checkpoint) {
    waits.push_back(checkpoint_interval == 0 ? "until the job ends, as it takes no checkpoint before"
                                             : "until the next checkpoint, every " + DurationText(checkpoint_interval));
  }
  return waits.empty() ? "none" : JoinText(waits, ", then ");
}

}  // namespace weir::sql
