#include "coordinator/evolution/lineage.h"

#include <algorithm>

#include "common/data/edges.h"
#include "common/expr/aggregates/call.h"
#include "common/expr/expr.h"
#include "coordinator/evolution/zone_dependence.h"

namespace weir {
namespace {

Terms Concatenated(std::span<const Terms> rows) {
  Terms all;
  for (const Terms& row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

// Lists the columns that one operator emits.
class ColumnTracer {
 public:
  // `self` tells its results from those of other operators.
  ColumnTracer(Type type, std::span<const Terms> inputs, uint64_t self, TermPool& pool)
      : type_(std::move(type)), inputs_(inputs), self_(self), pool_(pool) {}

  // `copies` stand in for those of the traits.
  Terms Trace(const OperatorTraits& traits, const ColumnList& copies) {
    const OutputTraits& output = traits.output;
    switch (output.first) {
      case OutputTraits::First::kNone: break;
      case OutputTraits::First::kInput:
        columns_ = first();
        if (output.left_out && *output.left_out < columns_.size()) columns_.erase(columns_.begin() + *output.left_out);
        break;
      case OutputTraits::First::kAnyInput: Mix(inputs_); break;
      case OutputTraits::First::kProjections: Project(output); break;
      case OutputTraits::First::kPairs: Pair(traits.join->kind()); break;
    }
    for (const uint32_t column : copies) columns_.push_back(pool_.At(first(), column));
    if (traits.calls != nullptr) {
      for (const v1::AggregateCall& call : *traits.calls) Make(MeaningOfCall(call, first(), pool_));
    }
    const uint64_t more = MeaningOfFacet(output.rest_depends_on, inputs_, pool_);
    for (uint64_t place = 0; columns_.size() < type_.fields().size(); ++place) {
      const std::string& name = type_.fields()[columns_.size()].name;
      Make(output.rest == OutputTraits::Rest::kByPlace ? Digest::Of(more, place) : Digest::Of(more, name));
    }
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

  void Project(const OutputTraits& output) {
    std::vector<Terms> variants;
    for (const auto* projections : output.projections) {
      Terms& variant = variants.emplace_back();
      for (const v1::Expression& projection : *projections) variant.push_back(pool_.Of(projection, first()));
    }
    Mix(variants);
  }

  // The columns of the right side are marked, as a table may be joined with itself, and so are those that may be
  // padded.
  void Pair(v1::JoinCondition::Kind kind) {
    const bool pads_left = kind == v1::JoinCondition::RIGHT || kind == v1::JoinCondition::FULL;
    for (uint64_t side = 0; side < inputs_.size(); ++side) {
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

  Type type_;
  std::span<const Terms> inputs_;
  uint64_t self_;
  TermPool& pool_;
  Terms columns_;
};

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

bool TakesUpdates(const v1::Operator& op) { return std::ranges::any_of(op.inputs(), &v1::Edge::updating); }

bool SetsUpdatesAside(const v1::Operator& op) {
  return !op.dead_letter_path().empty() && TakesUpdates(op) && !op.has_normalize();
}

std::unique_ptr<Hindsight> HindsightOf(const v1::JobGraph& graph) {
  Tracer tracer(graph);
  tracer.TraceAll(/*marked=*/true);
  auto hindsight = std::make_unique<Hindsight>();
  TermPool scratch(tracer.pool().zone());
  for (const Term& term : tracer.pool().terms()) hindsight->Note(term, scratch);
  for (size_t index = 0; index < tracer.size(); ++index) {
    const v1::SourceSpec& source = tracer.op(index).source();
    if (source.has_watermark()) hindsight->NoteEventTime(*scratch.At(tracer[index].columns, source.time_column()));
  }
  return hindsight;
}

}  // namespace

Status CheckTraceable(const v1::JobGraph& graph) {
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    const auto comes_later = [&](const v1::Edge& edge) { return std::cmp_greater_equal(edge.from(), index); };
    if (std::ranges::any_of(op.inputs(), comes_later) || (op.has_source() && !op.inputs().empty()))
      return InvalidArgument("malformed job graph: an input of {} does not come before it", op.name());
  }
  return OkStatus();
}

Tracer::Tracer(const v1::JobGraph& graph, const v1::JobGraph* predecessor)
    : graph_(graph),
      predecessor_(predecessor),
      failures_filter_(
          std::ranges::any_of((predecessor != nullptr ? *predecessor : graph).operators(), SetsUpdatesAside)),
      pool_(ZoneOf(graph)) {
  for (const v1::Operator& op : graph.operators()) traits_.push_back(TraitsOf(op));
  if (predecessor != nullptr && !failures_filter_) hindsight_ = HindsightOf(*predecessor);
  pool_.set_hindsight(hindsight_.get());
}

uint64_t Lineage::identity() const {
  Digest digest;
  for (const TracedFacet& facet : facets) digest.Add(facet.digest);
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
    const bool hands_on_filters = !traced_[edge.from()].has_state() || traits_[edge.from()].edit.only_mends_changes;
    const bool retracts = edge.updating() && input < std::ssize(MainInputs(spec));
    if (retracts && hands_on_filters)
      lineage.retraction_filters.merge(std::set(traced_[edge.from()].retraction_filters));
    origins.Add(traced_[edge.from()].origin);
    changes.Add(uint64_t{retracts});
  }
  if (spec.has_source()) lineage.inputs.push_back(ReadColumns(spec.source()));
  lineage.origin = origins.value();
  if (!traits_[index].has_state()) return traced_.emplace_back(std::move(lineage));

  // Facets refer to the columns on the edges, even behind a combiner.
  std::vector<Terms> edges;
  for (const v1::Edge& edge : spec.inputs()) edges.push_back(traced_[edge.from()].columns);
  for (const Facet& facet : traits_[index].facets)
    lineage.facets.push_back({facet.name(), MeaningOfFacet(facet, edges, pool_)});
  lineage.facets.push_back({"kind", Digest::Of(spec.spec_case())});
  if (!spec.has_sink() && !traits_[index].edit.migrates_itself) {
    lineage.facets.push_back({"input", origins.value()});
    lineage.facets.push_back({"input's kind of changes", changes.value()});
  }
  return traced_.emplace_back(std::move(lineage));
}

void Tracer::Leave(uint64_t mark) {
  const size_t index = marks_.size();
  const v1::Operator& spec = op(index);
  Lineage& lineage = traced_[index];
  marks_.push_back(mark);
  lineage.columns = ColumnsOf(index, lineage.inputs);
  if (traits_[index].output.keeps_origin && !spec.inputs().empty()) {
    lineage.origin = traced_[spec.inputs(0).from()].origin;
  } else {
    lineage.origin = Digest::Of(lineage.origin, spec.spec_case(), lineage.identity(), mark);
  }
  TraceFilters(index, lineage);
}

void Tracer::TraceFilters(size_t index, Lineage& lineage) const {
  const OperatorTraits& traits = traits_[index];
  const Terms all = Concatenated(lineage.inputs);
  const auto add_filter = [&](const v1::Expression& filter, const Terms& row) {
    std::set<uint64_t> parts = filter.nodes().empty() ? std::set<uint64_t>() : ConjunctsOf(*pool_.Of(filter, row));
    std::erase_if(parts, [&](uint64_t part) { return hindsight_ && hindsight_->Enforced(part); });
    for (const uint64_t part : parts) lineage.input_filters += part;
    return parts;
  };
  std::set<uint64_t> own;
  if (traits.filter != nullptr) own = add_filter(*traits.filter, all);
  if (traits.selects_by) own.insert(MeaningOfFacet(*traits.selects_by, lineage.inputs, pool_));
  if (TakesUpdates(op(index))) {
    lineage.retraction_filters.merge(own);
    if (failures_filter_ && op(index).has_calc()) lineage.retraction_filters.merge(FallibleTermsOf(index, all));
  }
  if (traits.join != nullptr) {
    // A join with one input finds the right columns itself, so they are only in its output.
    lineage.residual = add_filter(traits.join->residual(), lineage.inputs.size() == 1 ? lineage.columns : all);
    lineage.residual.insert(traits.join->kind());
  }
  if (traits.edit.limits) lineage.input_filters += MeaningOfFacet(*traits.edit.limits, lineage.inputs, pool_);
  lineage.filters = lineage.has_state() && !traits.edit.only_mends_changes ? 0 : lineage.input_filters;
}

// TRY_CAST has the meaning of CAST, but is not among them.
std::set<uint64_t> Tracer::FallibleTermsOf(size_t index, const Terms& row) const {
  const v1::CalcSpec& calc = op(index).calc();
  const Type input = TypeOrNull(op(op(index).inputs(0).from()).output_type());
  std::set<uint64_t> fallible;
  const auto add = [&](const v1::Expression& expression) {
    const ExprPtr bound = ExprFromProto(expression, input).value_or(nullptr);
    if (!bound || CanFail(*bound)) fallible.insert(Digest::Of("fallible", pool_.Of(expression, row)->meaning));
  };
  if (calc.has_filter()) add(calc.filter());
  std::ranges::for_each(calc.projections(), add);
  return fallible;
}

bool Tracer::TakesMark(size_t index) const {
  return traits_[index].has_state() && !op(index).inputs().empty() && !traits_[index].edit.migrates_itself;
}

void Tracer::TraceAll(bool marked) {
  for (size_t index = 0; index < size(); ++index) {
    Enter();
    Leave(marked && TakesMark(index) ? index + 1 : 0);
  }
}

Terms Tracer::ColumnsOf(size_t index, std::span<const Terms> inputs) const {
  const v1::Operator& spec = op(index);
  const OperatorTraits& traits = traits_[index];
  pool_.set_can_be_retracted(spec.inputs().empty() || TakesUpdates(spec));
  // Behind a combiner, `inputs` are those of the combiner, and so are the keys.
  const bool is_combined = !spec.inputs().empty() && InputOf(index, 0) != spec.inputs(0).from();
  const uint64_t self = traits.output.rest == OutputTraits::Rest::kByNameAlone
                            ? Digest::Of(spec.spec_case())
                            : Digest::Of(spec.spec_case(), traced_[index].identity(), marks_[index]);
  return ColumnTracer(TypeOrNull(spec.output_type()), inputs, self, pool_)
      .Trace(traits, is_combined ? traits_[spec.inputs(0).from()].keys : traits.output.copies);
}

uint32_t Tracer::InputOf(size_t index, int input) const {
  const uint32_t from = op(index).inputs(input).from();
  return traits_[from].is_combiner && !op(from).inputs().empty() ? op(from).inputs(0).from() : from;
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

uint64_t MeaningOfFacet(const Facet& facet, std::span<const Terms> inputs, TermPool& pool) {
  const auto input = [&](uint32_t number) -> const Terms& {
    static const Terms none;
    return number < inputs.size() ? inputs[number] : none;
  };
  Digest digest;
  digest.Add(facet.constants());
  for (const auto [number, column] : facet.columns()) digest.Add(pool.At(input(number), column)->meaning);
  if (facet.has_all_columns()) digest.Add(MeaningOf(Concatenated(inputs)));
  for (const v1::Expression* condition : facet.conditions())
    digest.Add(pool.Of(*condition, Concatenated(inputs))->meaning);
  for (const v1::AggregateCall* call : facet.calls()) digest.Add(MeaningOfCall(*call, input(0), pool));
  if (facet.depends_on_zone()) digest.Add(pool.zone());
  return digest.value();
}

uint64_t MeaningOfCall(const v1::AggregateCall& call, const Terms& input, TermPool& pool) {
  Terms arguments;
  for (const uint32_t column : call.arguments()) arguments.push_back(pool.At(input, column));
  return Digest::Of(NameOf(call), call.distinct(), MeaningOf(arguments),
                    call.has_filter() ? pool.At(input, call.filter())->meaning : 0);
}

Type ReadTypeOf(const v1::SourceSpec& spec) {
  const Type read = TypeOrNull(spec.read_type());
  std::vector<Field> fields(read.fields().begin(), read.fields().end());
  for (const v1::Field& field : spec.metadata()) fields.push_back({field.name(), TypeOrNull(field.type())});
  return Type::Row(std::move(fields));
}

}  // namespace weir
