#include "coordinator/evolution/facets.h"

namespace weir {
namespace {

using ColumnList = google::protobuf::RepeatedField<uint32_t>;

class FacetFinder {
 public:
  FacetFinder(std::span<const Terms> inputs, const Terms& direct, TermPool& pool)
      : inputs_(inputs), direct_(direct), pool_(pool) {}

  std::vector<Facet> Of(const v1::Operator& op) {
    const std::vector<uint32_t> key_columns = KeyColumnsOf(op);
    const Facet keys = {"keys", Columns({key_columns.begin(), key_columns.end()}, direct_)};
    switch (op.spec_case()) {
      case v1::Operator::kSource:
        return {{"table", Digest::Of(op.source().table().name())},
                {"use", Digest::Of(op.source().lookup() != v1::SourceSpec::NONE)}};
      case v1::Operator::kValues: return {{"rows", Digest::Of(op.values().batch())}};
      case v1::Operator::kSink: return {{"table", Digest::Of(op.sink().table().name())}};
      case v1::Operator::kUser: return {{"uid", Digest::Of(op.uid())}};
      case v1::Operator::kGroupAggregate:
      case v1::Operator::kNormalize:
      case v1::Operator::kUpsertMaterialize: return {keys};
      case v1::Operator::kRemember:
        return {keys,
                {"columns",
                 Digest::Of(Columns(op.remember().identity(), direct_), Columns(op.remember().columns(), direct_))}};
      case v1::Operator::kFinalResult: return {{"columns", MeaningOf(direct_)}};
      case v1::Operator::kWindowAggregate: return {keys, Window(op.window_aggregate().window(), direct_)};
      case v1::Operator::kWindowAssign:
        if (op.window_assign().window().kind() != v1::Window::SESSION) return {};
        return {keys, Window(op.window_assign().window(), direct_)};
      case v1::Operator::kRank:
        return {keys,
                {"order", Digest::Of(Order(op.rank().order()), op.rank().function())},
                op.rank().has_window() ? Window(op.rank().window(), direct_) : Facet{"window"}};
      case v1::Operator::kDeduplicate: {
        const v1::DeduplicateSpec& spec = op.deduplicate();
        return {keys, {"order", Digest::Of(spec.keep_last(), spec.has_time_column() ? At(spec.time_column()) : 0)}};
      }
      case v1::Operator::kSort: return {{"order", Digest::Of(Order(op.sort().order()), op.sort().by_event_time())}};
      case v1::Operator::kOver:
        return {keys,
                {"order", Digest::Of(Order(op.over().order()), op.over().order_kind())},
                {"frame", Digest::Of(op.over().frame().SerializeAsString())},
                {"functions", MeaningOfOverCalls(op.over(), direct_, pool_)}};
      case v1::Operator::kMatch: return {keys, {"order", Order(op.match().order())}, Pattern(op.match())};
      case v1::Operator::kKeyLookupJoin: return OfKeyLookup(op);
      default: return op.inputs_size() == 2 && JoinConditionOf(op) != nullptr ? OfJoin(op) : std::vector<Facet>();
    }
  }

 private:
  std::vector<Facet> OfJoin(const v1::Operator& op) {
    const v1::JoinCondition& condition = *JoinConditionOf(op);
    const Terms& right = inputs_[1];
    Digest keys;
    keys.Add(Columns(condition.left_keys(), direct_));
    keys.Add(Columns(condition.right_keys(), right));
    for (const bool null_safe : condition.null_safe()) keys.Add(uint64_t{null_safe});
    std::vector<Facet> facets = {{"keys", keys.value()}, {"kind of join", Digest::Of(condition.kind())}};
    const auto times = [&](const auto& spec) {
      return Digest::Of(At(spec.left_time()), pool_.At(right, spec.right_time())->meaning);
    };
    if (op.has_interval_join()) {
      const v1::IntervalJoinSpec& spec = op.interval_join();
      facets.push_back(
          {"interval", Digest::Of(spec.lower_ms(), spec.upper_ms(), spec.processing_time() ? 0 : times(spec))});
    } else if (op.has_temporal_join()) {
      facets.push_back({"time columns", times(op.temporal_join())});
    } else if (op.has_window_join()) {
      facets.push_back(Window(op.window_join().left_window(), direct_));
      facets.push_back(Window(op.window_join().right_window(), right));
    } else if (op.has_lookup_join()) {
      facets.push_back(
          {"way of looking up", Digest::Of(op.lookup_join().broadcast(), op.lookup_join().remembers_matches())});
    } else if (condition.kind() != v1::JoinCondition::INNER) {
      // Each row is stored with the number of rows that met the condition.
      Terms both = direct_;
      both.insert(both.end(), right.begin(), right.end());
      facets.push_back({"condition", pool_.Of(condition.residual(), both)->meaning});
    }
    return facets;
  }

  // Only for an updating input does it keep anything: the encoded rows that each row met.
  std::vector<Facet> OfKeyLookup(const v1::Operator& op) {
    if (op.inputs().empty() || !op.inputs(0).updating()) return {};
    v1::SourceSpec right = op.key_lookup_join().right();
    right.clear_table();
    return {{"keys", Columns(op.key_lookup_join().condition().left_keys(), direct_)},
            {"table", Digest::Of(op.key_lookup_join().right().table().name())},
            {"columns to look up", Digest::Of(right.SerializeAsString())}};
  }

  uint64_t At(uint32_t column) { return pool_.At(direct_, column)->meaning; }

  uint64_t Columns(const ColumnList& columns, const Terms& row) {
    Digest digest;
    for (const uint32_t column : columns) digest.Add(pool_.At(row, column)->meaning);
    return digest.value();
  }

  uint64_t Order(const google::protobuf::RepeatedPtrField<v1::SortKey>& order) {
    Digest digest;
    for (const v1::SortKey& key : order) digest.Add(Digest::Of(At(key.column()), key.descending(), key.nulls_first()));
    return digest.value();
  }

  Facet Window(const v1::Window& window, const Terms& row) { return {"window", MeaningOfWindow(window, row, pool_)}; }

  // Its conditions are as filters, and its measures as projections.
  static Facet Pattern(const v1::MatchSpec& spec) {
    Digest digest;
    for (v1::MatchSpec::Variable variable : spec.variables()) {
      variable.clear_condition();
      digest.Add(variable.SerializeAsString());
    }
    return {"pattern", Digest::Of(digest.value(), spec.within_ms())};
  }

  std::span<const Terms> inputs_;
  const Terms& direct_;
  TermPool& pool_;
};

}  // namespace

std::vector<Facet> FacetsOf(const v1::Operator& op, std::span<const Terms> inputs, const Terms& direct,
                            TermPool& pool) {
  return FacetFinder(inputs, direct, pool).Of(op);
}

std::vector<uint32_t> KeyColumnsOf(const v1::Operator& op) {
  const auto list = [](const ColumnList& keys) { return std::vector<uint32_t>(keys.begin(), keys.end()); };
  switch (op.spec_case()) {
    case v1::Operator::kGroupAggregate: return list(op.group_aggregate().keys());
    case v1::Operator::kWindowAggregate: return list(op.window_aggregate().keys());
    case v1::Operator::kWindowAssign: return list(op.window_assign().keys());
    case v1::Operator::kCombine: return list(op.combine().keys());
    case v1::Operator::kRank: return list(op.rank().keys());
    case v1::Operator::kDeduplicate: return list(op.deduplicate().keys());
    case v1::Operator::kNormalize: return list(op.normalize().keys());
    case v1::Operator::kRemember: return list(op.remember().keys());
    case v1::Operator::kUpsertMaterialize: return list(op.upsert_materialize().keys());
    case v1::Operator::kOver: return list(op.over().keys());
    case v1::Operator::kMatch: return list(op.match().keys());
    case v1::Operator::kUser: return op.user().inputs().empty() ? list({}) : list(op.user().inputs(0).keys());
    default: return JoinConditionOf(op) != nullptr ? list(JoinConditionOf(op)->left_keys()) : list({});
  }
}

uint64_t MeaningOfWindow(const v1::Window& window, const Terms& input, TermPool& pool) {
  if (window.kind() == v1::Window::ATTACHED) {
    return MeaningOf({pool.At(input, window.start_column()), pool.At(input, window.end_column())});
  }
  return Digest::Of(window.kind(), window.size_ms(), window.slide_ms(), window.offset_ms(),
                    window.local_zone() ? pool.zone() : "",
                    window.processing_time() ? 0 : pool.At(input, window.time_column())->meaning);
}

uint64_t MeaningOfOverCalls(const v1::OverSpec& spec, const Terms& input, TermPool& pool) {
  Digest digest;
  for (const v1::OverSpec::Call& call : spec.calls()) {
    digest.Add(Digest::Of(MeaningOfCall(call.call(), input, pool), call.offset(),
                          TypeOrNull(call.call().result_type()).WithNullable(true).ToString()));
  }
  return digest.value();
}

}  // namespace weir
