#include "sql/logical/traits.h"

#include <algorithm>

namespace weir::sql {
namespace {

using Part = TimeRole::Part;
using TimeRoles = std::map<ColumnId, TimeRole>;
using UniqueKeys = std::vector<ColumnSet>;

// Joins multiply keys, and a few are enough.
constexpr size_t kMaxUniqueKeys = 8;

// Which time roles survive a step.
enum class Keep : uint8_t { kProcessingTime, kAttributes, kWindows };

TimeRoles KeptRoles(const Traits& input, Keep keep) {
  TimeRoles kept;
  for (const auto& [id, role] : input.time_roles) {
    if (keep == Keep::kWindows && role.part != Part::kTime) {
      kept[id] = role;
    } else if (role.is_attribute() && (role.processing || keep == Keep::kAttributes)) {
      kept[id] = {.processing = role.processing};
    }
  }
  return kept;
}

void AddWindowRoles(const Window& window, TimeRoles& roles) {
  roles[window.start] = {Part::kWindowStart, window.processing_time, window.local_zone};
  roles[window.end] = {Part::kWindowEnd, window.processing_time, window.local_zone};
  roles[window.last_instant] = {Part::kWindowTime, window.processing_time, window.local_zone};
}

ColumnSet Plus(ColumnSet set, const ColumnSet& more) {
  set.insert(more.begin(), more.end());
  return set;
}

// Each case starts from the traits of the first input, and changes what its step changes.
class TraitDeriver {
 public:
  explicit TraitDeriver(const Node& node) : node_(node), out_(node.inputs.empty() ? Traits() : input()) {
    for (const NodePtr& other : node.inputs) {
      out_.updating = out_.updating || other->traits.updating;
      out_.bounded = out_.bounded && other->traits.bounded;
      if (out_.late_rows_path.empty()) out_.late_rows_path = other->traits.late_rows_path;
    }
  }

  Traits Finish() {
    const ColumnSet outputs = SetOf(node_.outputs);
    std::erase_if(out_.time_roles, [&](const auto& entry) { return !outputs.contains(entry.first); });
    std::erase_if(out_.unique_keys, [&](const ColumnSet& key) { return !IsSubset(key, outputs); });
    std::erase_if(out_.unstable, [&](ColumnId id) { return !out_.updating || !outputs.contains(id); });
    if (out_.unique_keys.size() > kMaxUniqueKeys) out_.unique_keys.resize(kMaxUniqueKeys);
    return std::move(out_);
  }

  void operator()(const step::Scan& scan) {
    out_.updating = scan.change_mode != ChangeMode::kInsertOnly;
    out_.bounded = scan.bounded;
    out_.late_rows_path = scan.table.Option(kLateRowsPath);
    if (!scan.primary_key.empty()) out_.unique_keys = {SetOf(scan.primary_key)};
    if (scan.time) out_.time_roles[*scan.time] = {};
    out_.unmatched = scan.by_key;
    out_.unstable = SetOf(scan.unstable);
    AddUnstable(scan.computed);
  }

  void operator()(const step::Values& values) {
    if (values.rows.size <= 1) out_.unique_keys = {ColumnSet()};
  }

  void operator()(const step::Calc& calc) {
    AddUnstable(calc.items);
    std::map<ColumnId, ColumnId> renamed;
    out_.time_roles.clear();
    for (const auto& [id, expr] : calc.items) {
      if (expr->IsCall("PROCTIME")) out_.time_roles[id] = {.processing = true};
      // A sink's primary key is checked like this, and is no less unique for it.
      if (expr->IsCall("$NOT_NULL") && IsColumn(*expr->arguments[0])) renamed.emplace(expr->arguments[0]->column, id);
      if (!IsColumn(*expr)) continue;
      renamed.emplace(expr->column, id);
      const auto role = input().time_roles.find(expr->column);
      if (role != input().time_roles.end()) out_.time_roles[id] = role->second;
    }
    out_.unique_keys.clear();
    for (const ColumnSet& key : input().unique_keys) {
      ColumnSet kept;
      for (const ColumnId id : key) {
        if (renamed.contains(id)) kept.insert(renamed[id]);
      }
      if (kept.size() == key.size()) out_.unique_keys.push_back(std::move(kept));
    }
  }

  void operator()(const step::Union& all) {
    out_.unique_keys.clear();
    out_.time_roles.clear();
    for (const NodePtr& other : node_.inputs) out_.unmatched |= other->traits.unmatched;
    for (size_t column = 0; column < all.ids.size(); ++column) {
      std::optional<TimeRole> common;
      for (size_t i = 0; i < all.sources.size(); ++i) {
        if (input(i).unstable.contains(all.sources[i][column])) out_.unstable.insert(all.ids[column]);
        const auto role = input(i).time_roles.find(all.sources[i][column]);
        const bool agrees = role != input(i).time_roles.end() && (i == 0 || role->second == common);
        const bool is_attribute = role != input(i).time_roles.end() && role->second.is_attribute() && common &&
                                  common->is_attribute() && common->processing == role->second.processing;
        common = agrees         ? std::optional(role->second)
                 : is_attribute ? std::optional(TimeRole{.processing = common->processing})
                                : std::nullopt;
      }
      if (common) out_.time_roles[all.ids[column]] = *common;
    }
  }

  void operator()(const step::Aggregate& aggregate) {
    out_.time_roles.clear();
    out_.unique_keys = {SetOf(aggregate.keys)};
    if (aggregate.window) {
      out_.updating = false;
      out_.unique_keys[0].insert({aggregate.window->start, aggregate.window->end});
      AddWindowRoles(*aggregate.window, out_.time_roles);
    } else if (!aggregate.calls.empty()) {
      out_.updating = true;
    }
  }

  void operator()(const step::WindowAssign& assign) {
    const bool waits = assign.window.kind == Window::Kind::kSession;
    out_.time_roles = KeptRoles(input(), waits ? Keep::kProcessingTime : Keep::kAttributes);
    AddWindowRoles(assign.window, out_.time_roles);
    if (waits) out_.updating = false;
    if (assign.window.kind != Window::Kind::kTumble) out_.unique_keys.clear();
  }

  void operator()(const step::Expand&) { out_.unique_keys.clear(); }
  void operator()(const step::Unnest&) { out_.unique_keys.clear(); }

  void operator()(const step::Join& join) {
    using Kind = step::Join::Kind;
    using Strategy = step::Join::Strategy;
    if (join.looks_up()) {
      out_ = input();
      if (!join.broadcast) out_.unique_keys = KeysAfterShuffle(0);
      if (!input(1).IsUniqueOn(join.RightKeys())) out_.unique_keys.clear();
      return;
    }
    if (join.strategy == Strategy::kRegular && join.kind != Kind::kInner && join.kind != Kind::kSemi) {
      out_.updating = true;
    }
    if (join.strategy == Strategy::kTemporal) out_.updating = input().updating;

    out_.time_roles.clear();
    for (const size_t side : {0, 1}) {
      const bool padded = side == 0 ? join.pads_left() : join.pads_right();
      Keep keep = Keep::kProcessingTime;
      if (join.strategy == Strategy::kWindow && !padded) keep = Keep::kWindows;
      if (join.strategy == Strategy::kInterval && !join.processing_time) keep = Keep::kAttributes;
      if (join.strategy == Strategy::kTemporal && side == 0) keep = Keep::kAttributes;
      out_.time_roles.merge(KeptRoles(input(side), keep));
    }

    UniqueKeys left = KeysAfterShuffle(0);
    // Rows leave in the order of their times, so an update that goes back in time overtakes its own retraction.
    if (join.strategy == Strategy::kTemporal && input().updating)
      std::erase_if(left, [&](const ColumnSet& key) { return !key.contains(join.left_time); });
    const UniqueKeys right = join.strategy == Strategy::kTemporal ? UniqueKeys() : KeysAfterShuffle(1);
    out_.unique_keys.clear();
    if (join.pads_left() && join.pads_right()) return;
    // Each row of one side appears once if it meets at most one of the other.
    const auto matches_once = [&](size_t side) { return input(side).IsUniqueOn(SetOf(*ShuffleKeys(node_, side))); };
    if (!join.pads_left() && (!join.emits_right() || matches_once(1))) Append(out_.unique_keys, left);
    if (!join.pads_right() && matches_once(0)) Append(out_.unique_keys, right);
    for (const ColumnSet& left_key : left) {
      for (const ColumnSet& right_key : right) out_.unique_keys.push_back(Plus(left_key, right_key));
    }
  }

  void operator()(const step::Over& over) {
    out_.unique_keys = KeysAfterShuffle(0);
    if (over.order_kind == step::Over::Order::kGeneral) out_.updating = true;
    out_.time_roles =
        KeptRoles(input(), over.order_kind == step::Over::Order::kGeneral ? Keep::kProcessingTime : Keep::kAttributes);
  }

  void operator()(const step::Rank& rank) {
    out_.unique_keys = KeysAfterShuffle(0);
    out_.time_roles = KeptRoles(input(), rank.window ? Keep::kWindows : Keep::kProcessingTime);
    out_.updating = !rank.window && (out_.updating || !rank.order.empty());
    if (rank.function != step::Rank::Function::kRowNumber) return;
    ColumnSet key = SetOf(rank.keys);
    if (rank.window) key.insert({rank.window->start, rank.window->end});
    if (rank.first != rank.last) {
      if (!rank.rank) return;
      key.insert(*rank.rank);
    }
    out_.unique_keys.insert(out_.unique_keys.begin(), std::move(key));
  }

  void operator()(const step::Deduplicate& deduplicate) {
    out_.updating = deduplicate.keep_last;
    out_.unique_keys = {SetOf(deduplicate.keys)};
    out_.time_roles = KeptRoles(input(), Keep::kAttributes);
  }

  void operator()(const step::Sort& sort) {
    out_.time_roles = KeptRoles(input(), sort.by_event_time ? Keep::kAttributes : Keep::kProcessingTime);
  }

  void operator()(const step::Match& match) {
    out_.unique_keys.clear();
    out_.time_roles.clear();
    for (const auto& [id, expr] : match.measures) {
      if (expr->IsCall("PROCTIME")) out_.time_roles[id] = {.processing = true};
    }
    for (const ColumnId id : match.time_measures) out_.time_roles[id] = {.processing = match.order.empty()};
  }

  void operator()(const step::User& user) {
    out_.updating = user.node->emits_changes || (user.node->passes_changes && input().updating);
    out_.unique_keys.clear();
    out_.time_roles.clear();
    if (user.time) out_.time_roles[*user.time] = {};
    // The job does not wait for the table that is broadcast.
    if (user.inputs[0].spread == step::User::Spread::kVersionsToOne) out_.bounded = true;
  }

  void operator()(const step::Normalize& normalize) {
    out_.unique_keys = {SetOf(normalize.keys)};
    out_.unmatched = normalize.version_time.has_value();
    out_.unstable = SetOf(normalize.marks);
  }

  void operator()(const step::Remember& remember) {
    for (const ColumnId id : remember.columns) out_.unstable.erase(id);
  }

  void operator()(const step::UpsertMaterialize& materialize) { out_.unique_keys = {SetOf(materialize.keys)}; }
  // It serves only where no watermark comes before the end, so time attributes stay valid.
  void operator()(const step::FinalResult&) { out_.updating = false; }
  void operator()(const step::Write&) {}

 private:
  const Traits& input(size_t index = 0) const { return node_.inputs[index]->traits; }

  void AddUnstable(const Assignments& items) {
    for (const auto& [id, expr] : items) {
      if (!IsDeterministic(*expr) || Overlap(ColumnsOf(*expr), out_.unstable)) out_.unstable.insert(id);
    }
  }

  // A shuffle keeps the changes of a key in order only if it sends them all the same way.
  UniqueKeys KeysAfterShuffle(size_t index) const {
    UniqueKeys keys = input(index).unique_keys;
    if (input(index).updating) {
      const ColumnSet shuffled = SetOf(*ShuffleKeys(node_, index));
      std::erase_if(keys, [&](const ColumnSet& key) { return !IsSubset(shuffled, key); });
    }
    return keys;
  }

  const Node& node_;
  Traits out_;
};

}  // namespace

bool Traits::IsUniqueOn(const ColumnSet& columns) const {
  return std::ranges::any_of(unique_keys, [&](const ColumnSet& key) { return IsSubset(key, columns); });
}

bool Traits::IsEventTime(ColumnId id) const {
  const auto role = time_roles.find(id);
  return role != time_roles.end() && role->second.is_attribute() && !role->second.processing;
}

bool Traits::IsProcessingTime(ColumnId id) const {
  const auto role = time_roles.find(id);
  return role != time_roles.end() && role->second.is_attribute() && role->second.processing;
}

Traits DeriveTraits(const Node& node) {
  TraitDeriver deriver(node);
  std::visit(deriver, node.step);
  return deriver.Finish();
}

}  // namespace weir::sql
