// Steps that choose among rows by their order, or put them in one.
#include <algorithm>

#include "sql/steps/toolkit.h"

namespace weir::sql::step {
namespace {

// Whether an insert can only move the call's result towards the front of the order.
bool RisesIn(const SortKey& key, const AggregateCall& call, const ColumnTable& columns) {
  if (call.function == "COUNT") return key.descending;
  if (call.function != (key.descending ? "MAX" : "MIN")) return false;
  return !key.nulls_first || (!call.filter && !columns.type(call.arguments[0]).nullable());
}

// See RankSpec.only_rises. Under DENSE_RANK, a row that rises can pull others into the top.
bool OnlyRises(const Rank& rank, const Node& node, const ColumnTable& columns) {
  const Node* input = node.inputs[0].get();
  const auto* calc = input->As<Calc>();
  if (calc != nullptr) input = input->inputs[0].get();
  const auto* aggregate = input->As<Aggregate>();
  if (rank.function == Rank::Function::kDenseRank || aggregate == nullptr || !input->traits.updating ||
      input->input_traits().updating || (calc != nullptr && !calc->filters.empty())) {
    return false;
  }
  const auto expr_of = [&](ColumnId id) {
    return calc == nullptr ? columns.Ref(id) : std::ranges::find(calc->items, id, &Assignment::id)->expr;
  };
  const auto is_fixed = [&](ColumnId id) { return IsSubset(ColumnsOf(*expr_of(id)), SetOf(aggregate->keys)); };
  if (!std::ranges::all_of(rank.keys, is_fixed)) return false;
  // Tied rows are ordered by their hashes, so a row must not change in any other way while it stays among its ties.
  ColumnSet unsorted = SetOf(IdsOf(aggregate->calls));
  for (const SortKey& key : rank.order) {
    if (is_fixed(key.column)) continue;
    const ExprPtr expr = expr_of(key.column);
    const auto call = std::ranges::find(aggregate->calls, expr->column, &AggregateCall::id);
    if (!IsColumn(*expr) || call == aggregate->calls.end() || !RisesIn(key, *call, columns)) break;
    if (call->arguments.empty() && !call->filter) return true;
    unsorted.erase(call->id);
  }
  return unsorted.empty();
}

}  // namespace

ColumnIds Rank::Outputs(const Node& node) const {
  return Concatenate({node.inputs[0]->outputs, rank ? ColumnIds{*rank} : ColumnIds()});
}

ColumnSet Rank::Reads() const { return ColumnsIn(keys, order, window); }

bool Rank::NeedsWatermark() const { return window.has_value(); }

void Rank::Derive(const Node& node, Traits& out) const {
  out.unique_keys = KeysAfterShuffle(node, 0);
  out.time_roles = KeptRoles(node.input_traits(), window ? Keep::kWindows : Keep::kProcessingTime);
  out.updating = !window && (out.updating || !order.empty());
  if (function != Function::kRowNumber) return;
  ColumnSet key = SetOf(keys);
  if (window) key.insert({window->start, window->end});
  if (first != last) {
    if (!rank) return;
    key.insert(*rank);
  }
  out.unique_keys.insert(out.unique_keys.begin(), std::move(key));
}

void Rank::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::RankSpec& spec = *op.mutable_rank();
  spec.set_function(SameNumber<v1::RankSpec::Function>(function));
  writer.input.Write(keys, spec.mutable_keys());
  writer.Write(order, *spec.mutable_order());
  spec.set_first(first);
  spec.set_last(last);
  spec.set_emit_rank(rank.has_value());
  spec.set_only_rises(OnlyRises(*this, writer.node, writer.columns));
  if (window) writer.input.Write(*window, *spec.mutable_window());
}

Description Rank::Describe(const Node& node, const Wording& words) const {
  const std::string ranks =
      last == kUnlimited ? fmt::format("ranks from {}", first) : fmt::format("ranks {} to {}", first, last);
  const std::string subject = words.By(keys) + words.Order(order);
  if (window) return {"WindowTopN", subject, ranks, "the top rows of each key and window", kUntilClose};
  return {"TopN", subject, ranks, node.inputs[0]->traits.updating ? "all live rows" : "the top rows of each key"};
}

ColumnSet Deduplicate::Reads() const { return ColumnsIn(keys, time); }

bool Deduplicate::NeedsWatermark() const { return time.has_value(); }

void Deduplicate::Derive(const Node& node, Traits& out) const {
  out.updating = keep_last;
  out.unique_keys = {SetOf(keys)};
  out.time_roles = KeptRoles(node.input_traits(), Keep::kAttributes);
}

void Deduplicate::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::DeduplicateSpec& spec = *op.mutable_deduplicate();
  writer.input.Write(keys, spec.mutable_keys());
  spec.set_keep_last(keep_last);
  if (time) spec.set_time_column(writer.input.Position(*time));
}

Description Deduplicate::Describe(const Node& /*node*/, const Wording& words) const {
  return {"Deduplicate", (keep_last ? "last " : "first ") + words.By(keys),
          time ? "in event time" : "in order of arrival", "one row of each key"};
}

ColumnSet Sort::Reads() const { return ColumnsIn(order); }

std::optional<ColumnIds> Sort::ShuffleKeys(const Node& /*node*/, size_t /*input*/) const { return ColumnIds(); }

bool Sort::NeedsWatermark() const { return by_event_time; }

void Sort::Derive(const Node& node, Traits& out) const {
  out.time_roles = KeptRoles(node.input_traits(), by_event_time ? Keep::kAttributes : Keep::kProcessingTime);
}

void Sort::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  writer.Write(order, *op.mutable_sort()->mutable_order());
  op.mutable_sort()->set_by_event_time(by_event_time);
}

Description Sort::Describe(const Node& /*node*/, const Wording& words) const {
  return {"Sort", words.Order(order), "", "all rows",
          by_event_time ? "until the watermark passes them" : "until the input ends"};
}

ColumnSet UpsertMaterialize::Reads() const { return ColumnsIn(keys); }

void UpsertMaterialize::Derive(const Node& /*node*/, Traits& out) const { out.unique_keys = {SetOf(keys)}; }

void UpsertMaterialize::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  writer.input.Write(keys, op.mutable_upsert_materialize()->mutable_keys());
}

Description UpsertMaterialize::Describe(const Node& /*node*/, const Wording& words) const {
  return {"UpsertMaterialize", words.By(keys), "", "the live rows of each key"};
}

std::optional<ColumnIds> FinalResult::ShuffleKeys(const Node& node, size_t /*input*/) const {
  return node.inputs[0]->outputs;
}

void FinalResult::Derive(const Node& /*node*/, Traits& out) const {
  // It serves only where no watermark comes before the end, so time attributes stay valid.
  out.updating = false;
}

void FinalResult::ToSpec(const SpecWriter& /*writer*/, v1::Operator& op) const { op.mutable_final_result(); }

Description FinalResult::Describe(const Node& /*node*/, const Wording& /*words*/) const {
  return {"FinalResult", "", "", "all live rows", "until the input ends"};
}

}  // namespace weir::sql::step
