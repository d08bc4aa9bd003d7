#include <map>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "sql/optimize/optimizer.h"

namespace weir::sql {
namespace {

// What the consumers of a node need of it.
struct Demand {
  ColumnSet columns;
  bool watermark = false;
};

// Removes from a step the columns that it makes and nobody needs.
class StepPruner {
 public:
  explicit StepPruner(const Demand& demand) : demand_(demand) {}

  void operator()(auto& /*step*/) const {}
  void operator()(step::Calc& calc) const { KeepNeeded(calc.items); }
  void operator()(step::Aggregate& aggregate) const { KeepNeeded(aggregate.calls); }
  void operator()(step::Over& over) const { KeepNeeded(over.calls); }
  void operator()(step::Union& all) const { KeepNeeded(all.ids, all.sources); }
  void operator()(step::Expand& expand) const { KeepNeeded(expand.ids, expand.variants); }
  void operator()(step::Values& values) const { KeepNeeded(values.ids, std::span(&values.rows.columns, 1)); }

  void operator()(step::Remember& remember) const {
    std::erase_if(remember.columns, [&](ColumnId id) { return !demand_.columns.contains(id); });
  }

  void operator()(step::Rank& rank) const {
    if (rank.rank && !demand_.columns.contains(*rank.rank)) rank.rank.reset();
  }

  void operator()(step::Scan& scan) const {
    ColumnSet read = demand_.columns;
    if (scan.diffs || scan.lookup == step::Scan::Lookup::kChanges || scan.lookup == step::Scan::Lookup::kReplayed)
      read.insert(scan.primary_key.begin(), scan.primary_key.end());
    if (scan.marked) read.insert(scan.metadata.end() - 3, scan.metadata.end());
    if (!demand_.watermark) scan.watermark = nullptr;
    if (scan.watermark) {
      read.insert(*scan.time);
      CollectColumns(*scan.watermark, read);
    }
    std::erase_if(scan.computed, [&](const Assignment& item) { return !read.contains(item.id); });
    for (const Assignment& item : scan.computed) CollectColumns(*item.expr, read);
    for (ColumnIds* ids : {&scan.fields, &scan.metadata})
      std::erase_if(*ids, [&](ColumnId id) { return !read.contains(id); });
    if (!IsSubset(SetOf(scan.primary_key), read)) scan.primary_key.clear();
  }

 private:
  template <typename Item>
  void KeepNeeded(std::vector<Item>& items) const {
    std::erase_if(items, [&](const Item& item) { return !demand_.columns.contains(item.id); });
  }

  // Each of `lists` has an entry for each of `ids`.
  template <typename Lists>
  void KeepNeeded(ColumnIds& ids, Lists&& lists) const {
    for (size_t i = ids.size(); i-- > 0;) {
      if (demand_.columns.contains(ids[i])) continue;
      ids.erase(ids.begin() + i);
      for (auto& list : lists) list.erase(list.begin() + i);
    }
  }

  const Demand& demand_;
};

bool IsIdle(const Step& step) {
  const auto* over = std::get_if<step::Over>(&step);
  const auto* remember = std::get_if<step::Remember>(&step);
  return (over != nullptr && over->calls.empty()) || (remember != nullptr && remember->columns.empty());
}

// Nothing unless the step takes that input's columns in an order of its own.
std::optional<ColumnIds> ColumnsByPosition(const Step& step, size_t input) {
  if (const auto* all = std::get_if<step::Union>(&step)) return all->sources[input];
  if (const auto* write = std::get_if<step::Write>(&step)) return write->columns;
  if (const auto* user = std::get_if<step::User>(&step)) return user->inputs[input].Columns();
  return std::nullopt;
}

bool PassesColumns(const Step& step) {
  return !std::holds_alternative<step::Calc>(step) && !std::holds_alternative<step::Aggregate>(step) &&
         !std::holds_alternative<step::Union>(step) && !std::holds_alternative<step::Match>(step);
}

}  // namespace

Nodes PruneColumns(const Nodes& roots, PlanContext& context) {
  struct Pruned {
    Step step;
    // Of all its inputs.
    ColumnSet reads;
  };
  std::map<const Node*, Demand> demands;
  std::map<const Node*, Pruned> pruned;
  const Nodes order = InputsFirst(roots);
  for (size_t i = order.size(); i-- > 0;) {
    const Node& node = *order[i];
    const Demand& demand = demands[&node];
    auto& [step, reads] = pruned[&node] = {node.step, {}};
    std::visit(StepPruner(demand), step);
    if (!IsIdle(step)) reads = ColumnsRead(step);
    if (PassesColumns(step)) reads.insert(demand.columns.begin(), demand.columns.end());
    for (const NodePtr& input : node.inputs) {
      // A late row is written with all that it has.
      if (!LateRowsPath(node).empty()) reads.insert(input->outputs.begin(), input->outputs.end());
      Demand& below = demands[input.get()];
      below.watermark |= !context.batch_mode && (demand.watermark || NeedsWatermark(step));
      for (const ColumnId id : input->outputs) {
        if (reads.contains(id)) below.columns.insert(id);
      }
    }
  }
  return *RewriteUpwards(roots, [&](const NodePtr& node, Nodes inputs) {
    auto& [step, reads] = pruned.at(node.get());
    if (IsIdle(step)) return inputs[0];
    for (size_t i = 0; i < inputs.size() && node->As<step::Calc>() == nullptr; ++i) {
      ColumnIds wanted = ColumnsByPosition(step, i).value_or(inputs[i]->outputs);
      std::erase_if(wanted, [&](ColumnId id) { return !reads.contains(id); });
      if (wanted != inputs[i]->outputs) inputs[i] = Project(inputs[i], PassThrough(wanted, context.columns));
    }
    return MakeNode(std::move(step), std::move(inputs), node->origin);
  });
}

}  // namespace weir::sql
