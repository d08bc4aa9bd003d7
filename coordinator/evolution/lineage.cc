#include "coordinator/evolution/lineage.h"

#include <algorithm>

#include "common/data/edges.h"
#include "coordinator/evolution/facets.h"
#include "coordinator/evolution/zone_dependence.h"

namespace weir {
namespace {

// Lists the columns that one operator emits.
class ColumnTracer {
 public:
  // `self` tells its results from those of other operators.
  ColumnTracer(const v1::Operator& op, std::span<const Terms> inputs, uint64_t self, TermPool& pool)
      : op_(op), inputs_(inputs), self_(self), pool_(pool), type_(TypeOrNull(op.output_type())) {}

  // `keys` are the columns of the first input that it groups by.
  Terms Trace(const std::vector<uint32_t>& keys) {
    switch (op_.spec_case()) {
      case v1::Operator::kSource: Project(op_.source().projections()); break;
      case v1::Operator::kCalc: Project(op_.calc().projections()); break;
      case v1::Operator::kUnionAll: Mix(inputs_); break;
      case v1::Operator::kExpand: Expand(); break;
      case v1::Operator::kCombine:
        Copy(keys);
        if (op_.combine().has_window()) Copy({op_.combine().window().time_column()});
        break;
      case v1::Operator::kGroupAggregate:
      case v1::Operator::kWindowAggregate:
        Copy(keys);
        for (const v1::AggregateCall& call : *AggregateCallsOf(op_)) Make(MeaningOfCall(call, first(), pool_));
        break;
      case v1::Operator::kWindowAssign:
        columns_ = first();
        self_ = Digest::Of(self_, MeaningOfWindow(op_.window_assign().window(), first(), pool_));
        break;
      case v1::Operator::kUnnest: Unnest(); break;
      case v1::Operator::kMatch:
        Copy(keys);
        NameTheRest();
        break;
      case v1::Operator::kUser: NameTheRest(); break;
      case v1::Operator::kKeyLookupJoin:
        columns_ = first();
        self_ = Digest::Of(op_.key_lookup_join().right().table().name());
        NameTheRest();
        break;
      default:
        if (inputs_.size() == 2 && JoinConditionOf(op_) != nullptr) {
          Join(JoinConditionOf(op_)->kind());
        } else {
          columns_ = first();
        }
    }
    for (uint64_t extra = 0; columns_.size() < type_.fields().size(); ++extra) Make(extra);
    columns_.resize(type_.fields().size());
    return std::move(columns_);
  }

 private:
  const Terms& first() const {
    static const Terms none;
    return inputs_.empty() ? none : inputs_[0];
  }
  Type NextType() const { return columns_.size() < type_.fields().size() ? type_.child(columns_.size()) : Type(); }

  void Make(uint64_t which) { columns_.push_back(pool_.Opaque(Digest::Of(self_, which), NextType())); }
  void Copy(const std::vector<uint32_t>& columns) {
    for (const uint32_t column : columns) columns_.push_back(pool_.At(first(), column));
  }
  // For columns of which nothing is known but their names.
  void NameTheRest() {
    while (columns_.size() < type_.fields().size()) Make(Digest::Of(type_.fields()[columns_.size()].name));
  }
  void Project(const google::protobuf::RepeatedPtrField<v1::Expression>& projections) {
    for (const v1::Expression& projection : projections) columns_.push_back(pool_.Of(projection, first()));
  }

  // Each row has the columns of one of `variants`.
  void Mix(std::span<const Terms> variants) {
    for (uint32_t column = 0; column < type_.fields().size() && !variants.empty(); ++column) {
      Terms choices;
      for (const Terms& variant : variants) choices.push_back(pool_.At(variant, column));
      if (std::ranges::count(choices, choices[0]->meaning, &Term::meaning) == std::ssize(choices)) {
        columns_.push_back(choices[0]);
      } else {
        Make(MeaningOf(choices));
      }
    }
  }

  void Expand() {
    std::vector<Terms> variants;
    for (const v1::ExpandSpec::Projections& variant : op_.expand().variants()) {
      Project(variant.expressions());
      variants.push_back(std::exchange(columns_, {}));
    }
    Mix(variants);
  }

  void Unnest() {
    columns_ = first();
    const uint32_t collection = op_.unnest().column();
    self_ = Digest::Of(self_, pool_.At(first(), collection)->meaning);
    if (collection < columns_.size()) columns_.erase(columns_.begin() + collection);
  }

  // The columns of the right side are marked, as a table may be joined with itself, and so are those that may be
  // padded.
  void Join(v1::JoinCondition::Kind kind) {
    const bool pads_left = kind == v1::JoinCondition::RIGHT || kind == v1::JoinCondition::FULL;
    for (const uint64_t side : {0, 1}) {
      for (const Term* term : inputs_[side]) {
        const bool is_constant =
            term->is_null || (term->kind == Term::Kind::kLiteral && kind == v1::JoinCondition::INNER);
        if (is_constant || (side == 0 && !pads_left)) {
          columns_.push_back(term);
        } else {
          Make(Digest::Of(side, term->meaning));
        }
      }
    }
  }

  const v1::Operator& op_;
  std::span<const Terms> inputs_;
  uint64_t self_;
  TermPool& pool_;
  Type type_;
  Terms columns_;
};

// Whether each row that it emits stands for one that it took from its first input.
bool KeepsOrigin(const v1::Operator& op) {
  return op.has_calc() || op.has_combine() || op.has_lookup_join() || op.has_key_lookup_join() ||
         op.has_temporal_join() || op.has_sort() || op.has_window_assign() || OnlyMendsChanges(op) ||
         (op.has_user() && op.inputs_size() == 1 && KeyColumnsOf(op).empty());
}

// The columns of `table` as `job` declared them. Nothing if some are gone since, as a new one may then be an old one
// under another name.
std::optional<Type> DeclaredBy(const v1::JobGraph& job, const v1::Table& table) {
  const auto source = std::ranges::find_if(job.operators(), [&](const v1::Operator& op) {
    return op.has_source() && op.source().table().name() == table.name();
  });
  if (source == job.operators().end()) return std::nullopt;
  const Type before = TypeOrNull(source->source().table().row_type());
  const Type after = TypeOrNull(table.row_type());
  const auto remains = [&](const Field& field) { return after.FindField(field.name).has_value(); };
  return std::ranges::all_of(before.fields(), remains) ? std::optional(before) : std::nullopt;
}

}  // namespace

Tracer::Tracer(const v1::JobGraph& graph, const v1::JobGraph* predecessor)
    : graph_(graph), predecessor_(predecessor), pool_(ZoneOf(graph)) {}

uint64_t Lineage::identity() const {
  Digest digest;
  for (const Facet& facet : facets) digest.Add(facet.digest);
  return digest.value();
}

const Lineage& Tracer::Enter() {
  const size_t index = traced_.size();
  const v1::Operator& spec = op(index);
  Lineage lineage;
  Digest origins;
  Digest changes;
  for (int input = 0; input < spec.inputs_size(); ++input) {
    const v1::Edge& edge = spec.inputs(input);
    lineage.inputs.push_back(traced_[InputOf(index, input)].columns);
    lineage.input_filters += traced_[edge.from()].filters * (input + 1);
    const bool hands_on_filters = !traced_[edge.from()].has_state() || OnlyMendsChanges(op(edge.from()));
    const bool retracts = edge.updating() && input < std::ssize(MainInputs(spec));
    if (retracts && hands_on_filters)
      lineage.retraction_filters.merge(std::set(traced_[edge.from()].retraction_filters));
    origins.Add(traced_[edge.from()].origin);
    changes.Add(uint64_t{retracts});
  }
  if (spec.has_source()) lineage.inputs.push_back(ReadColumns(spec.source()));
  const Terms direct = spec.inputs().empty() ? Terms() : traced_[spec.inputs(0).from()].columns;
  lineage.facets = FacetsOf(spec, lineage.inputs, direct, pool_);
  lineage.origin = origins.value();
  if (lineage.has_state()) {
    lineage.facets.push_back({"kind", Digest::Of(spec.spec_case())});
    if (!spec.has_sink() && !spec.has_user()) {
      lineage.facets.push_back({"input", origins.value()});
      lineage.facets.push_back({"input's kind of changes", changes.value()});
    }
  }
  return traced_.emplace_back(std::move(lineage));
}

void Tracer::Leave(uint64_t mark) {
  const size_t index = marks_.size();
  const v1::Operator& spec = op(index);
  Lineage& lineage = traced_[index];
  marks_.push_back(mark);
  lineage.columns = ColumnsOf(index, lineage.inputs);
  if (KeepsOrigin(spec) && !spec.inputs().empty()) {
    lineage.origin = traced_[spec.inputs(0).from()].origin;
  } else {
    lineage.origin = Digest::Of(lineage.origin, spec.spec_case(), lineage.identity(), mark);
  }
  Terms all;
  for (const Terms& input : lineage.inputs) all.insert(all.end(), input.begin(), input.end());
  const auto add_filter = [&](const v1::Expression& filter, const Terms& row) {
    std::set<uint64_t> parts = filter.nodes().empty() ? std::set<uint64_t>() : ConjunctsOf(*pool_.Of(filter, row));
    for (const uint64_t part : parts) lineage.input_filters += part;
    return parts;
  };
  std::set<uint64_t> own = add_filter(spec.calc().filter(), all);
  if (spec.has_unnest()) own.insert(Digest::Of(pool_.At(all, spec.unnest().column())->meaning, spec.unnest().outer()));
  if (std::ranges::any_of(spec.inputs(), &v1::Edge::updating)) lineage.retraction_filters.merge(own);
  if (const v1::JoinCondition* condition = JoinConditionOf(spec)) {
    lineage.residual = add_filter(condition->residual(), all);
  } else if (spec.has_key_lookup_join()) {
    const v1::JoinCondition& lookup = spec.key_lookup_join().condition();
    lineage.residual = add_filter(lookup.residual(), lineage.columns);
    lineage.residual.insert(lookup.kind());
  }
  if (spec.has_rank()) lineage.input_filters += Digest::Of(spec.rank().first(), spec.rank().last());
  lineage.filters = lineage.has_state() && !OnlyMendsChanges(spec) ? 0 : lineage.input_filters;
}

void Tracer::TraceAll(bool marked) {
  for (size_t index = 0; index < size(); ++index) {
    const bool is_marked = Enter().has_state() && marked && !op(index).inputs().empty() && !op(index).has_user();
    Leave(is_marked ? index + 1 : 0);
  }
}

Terms Tracer::ColumnsOf(size_t index, std::span<const Terms> inputs) const {
  const v1::Operator& spec = op(index);
  // Behind a combiner, `inputs` are those of the combiner, and so are the keys.
  const bool is_combined = !spec.inputs().empty() && InputOf(index, 0) != spec.inputs(0).from();
  const uint64_t identity = spec.has_user() ? 0 : traced_[index].identity();
  return ColumnTracer(spec, inputs, Digest::Of(spec.spec_case(), identity, marks_[index]), pool_)
      .Trace(KeyColumnsOf(is_combined ? op(spec.inputs(0).from()) : spec));
}

uint32_t Tracer::InputOf(size_t index, int input) const {
  const uint32_t from = op(index).inputs(input).from();
  return op(from).has_combine() && !op(from).inputs().empty() ? op(from).inputs(0).from() : from;
}

Terms Tracer::ReadColumns(const v1::SourceSpec& spec) const {
  Terms columns;
  const Type type = ReadTypeOf(spec);
  const std::optional<Type> declared = predecessor_ != nullptr ? DeclaredBy(*predecessor_, spec.table()) : std::nullopt;
  for (const Field& field : type.fields()) {
    const bool is_metadata = std::ssize(columns) >= spec.read_type().fields_size();
    // A time that names no offset is read in the job's zone.
    const std::string_view zone =
        !is_metadata && field.type.id() == TypeId::kTimestampLtz ? std::string_view(pool_.zone()) : "";
    Term column = {.meaning = Digest::Of(spec.table().name(), field.name, is_metadata, zone), .type = field.type};
    if (declared && !is_metadata) column.SetEarlierType(*declared, field.name);
    columns.push_back(pool_.Add(std::move(column)));
  }
  return columns;
}

bool OnlyMendsChanges(const v1::Operator& op) { return op.has_normalize() || op.has_remember(); }

const v1::JoinCondition* JoinConditionOf(const v1::Operator& op) {
  switch (op.spec_case()) {
    case v1::Operator::kJoin: return &op.join().condition();
    case v1::Operator::kIntervalJoin: return &op.interval_join().condition();
    case v1::Operator::kWindowJoin: return &op.window_join().condition();
    case v1::Operator::kTemporalJoin: return &op.temporal_join().condition();
    case v1::Operator::kLookupJoin: return &op.lookup_join().condition();
    default: return nullptr;
  }
}

const google::protobuf::RepeatedPtrField<v1::AggregateCall>* AggregateCallsOf(const v1::Operator& op) {
  if (op.has_group_aggregate()) return &op.group_aggregate().calls();
  return op.has_window_aggregate() ? &op.window_aggregate().calls() : nullptr;
}

uint64_t MeaningOfCall(const v1::AggregateCall& call, const Terms& input, TermPool& pool) {
  Terms arguments;
  for (const uint32_t column : call.arguments()) arguments.push_back(pool.At(input, column));
  return Digest::Of(PlainName(call.function()), call.distinct(), MeaningOf(arguments),
                    call.has_filter() ? pool.At(input, call.filter())->meaning : 0);
}

Type ReadTypeOf(const v1::SourceSpec& spec) {
  const Type read = TypeOrNull(spec.read_type());
  std::vector<Field> fields(read.fields().begin(), read.fields().end());
  for (const v1::Field& field : spec.metadata()) fields.push_back({field.name(), TypeOrNull(field.type())});
  return Type::Row(std::move(fields));
}

}  // namespace weir
