#include "sql/bind/streams.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/plugin/columns.h"
#include "sql/optimize/optimizer.h"

namespace weir::sql {
namespace {

StatusOr<size_t> FindByName(const std::string& name, std::span<const std::string> names) {
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    found = std::ranges::find_if(names, [&](const auto& other) { return EqualsIgnoreCase(other, name); });
  if (found != names.end()) return found - names.begin();
  return InvalidArgument("the record has the field {}, but the table has only {}", Quoted(name), JoinText(names, ", "));
}

// A cast takes the fields of a ROW by position, which would be wrong if their names say otherwise.
Status CheckFieldOrder(const Type& from, const Type& to) {
  for (size_t i = 0; i < std::min(from.fields().size(), to.fields().size()); ++i) {
    const std::string& name = to.fields()[i].name;
    if (to.id() == TypeId::kRow && from.FindField(name).value_or(i) != i)
      return InvalidArgument("the nested field {} is not at the same place in the table; reorder the struct",
                             Quoted(name));
    WEIR_RETURN_IF_ERROR(CheckFieldOrder(from.child(i), to.child(i)));
  }
  return OkStatus();
}

StatusOr<ExprPtr> FitToField(const NamedColumn& column, const Field& field) {
  if (!IsAssignable(column.type, field.type)) {
    return InvalidArgument("column {} is {}, but the record's field is {}; change one, or add a CAST",
                           Quoted(column.name), column.type.WithNullable(true).ToString(),
                           field.type.WithNullable(true).ToString());
  }
  WEIR_RETURN_IF_ERROR(CheckFieldOrder(column.type, field.type));
  return MakeImplicitCast(column.Ref(), field.type.WithNullable(true), "the field " + Quoted(field.name));
}

// Whether a column is an event time is known only once windows and joins have been recognised.
Traits SettledTraits(const NodePtr& node, PlanContext& context) {
  const StatusOr<Nodes> settled = ChooseStrategies(PushFilters({node}, context), context);
  return settled.ok() ? (*settled)[0]->traits : node->traits;
}

NamedColumns NewColumns(std::span<const Field> fields, ColumnTable& columns) {
  NamedColumns named;
  for (const auto& [name, type] : fields) named.push_back({name, columns.Add(name, type), type});
  return named;
}

std::vector<Field> FieldsOf(const NamedColumns& columns) {
  std::vector<Field> fields;
  for (const NamedColumn& column : columns) fields.push_back({column.name, column.type});
  return fields;
}

// The rows of one of an operator's several outputs.
BoundStream Pick(const BoundStream& all, ColumnId which, size_t output, ColumnTable& columns) {
  const ExprPtr chosen = KnownCall("=", {columns.Ref(which), MakeInteger(output, Type::BigInt())});
  return {Filter(all.node, {chosen}, columns), all.record, all.time};
}

}  // namespace

StatusOr<BoundStream> StreamOfQuery(const BoundQuery& query, const abi::Node& node, PlanContext& context) {
  const bool dynamic = node.outputs[0].kind == abi::Kind::kDynamic;
  WEIR_ASSIGN_OR_RETURN(const Type type, dynamic ? Type::Row(FieldsOf(query.columns)) : TypeFromAbi(node.outputs[0]));
  const bool by_position = dynamic || node.by_position;
  if (by_position && type.fields().size() != query.columns.size())
    return InvalidArgument("the table has {} columns, but the record has {}", query.columns.size(),
                           type.fields().size());
  std::vector<std::string> names;
  for (const NamedColumn& column : query.columns) names.push_back(column.name);

  const Traits traits = SettledTraits(query.node, context);
  const auto time =
      std::ranges::find_if(query.columns, [&](const NamedColumn& column) { return traits.IsEventTime(column.id); });
  BoundStream stream{.record = NewColumns(type.fields(), context.columns)};
  Assignments items;
  for (size_t i = 0; i < stream.record.size(); ++i) {
    WEIR_ASSIGN_OR_RETURN(const size_t source, by_position ? i : FindByName(stream.record[i].name, names));
    WEIR_ASSIGN_OR_RETURN(const ExprPtr value, FitToField(query.columns[source], type.fields()[i]));
    items.push_back({stream.record[i].id, value});
    if (time != query.columns.end() && IsColumn(*value) && value->column == time->id) stream.time = items.back().id;
  }
  if (time != query.columns.end() && !stream.time) {
    stream.time = context.columns.Copy(time->id);
    items.push_back({*stream.time, time->Ref()});
  }
  stream.node = Project(query.node, std::move(items));
  if (!traits.updating || node.emits_changes) return stream;
  if (!traits.bounded || context.options.Text(opt::kRuntimeMode) == "streaming")
    return InvalidArgument(
        "the table updates its rows, which a stream of plain records cannot tell; read it as weir::Change<T>");
  stream.node = MakeNode(step::FinalResult{}, {stream.node});
  return stream;
}

StatusOr<BoundQuery> QueryOfStream(const BoundStream& stream, const abi::Node& node, ColumnTable& columns) {
  BoundQuery query{stream.node, stream.record};
  const auto put = [&](const std::string& name, const ExprPtr& value) {
    const NamedColumn column{name, columns.Add(name, value->type), value->type};
    query.node = Extend(query.node, {{column.id, value}}, columns);
    const auto same = std::ranges::find(query.columns, name, &NamedColumn::name);
    (same != query.columns.end() ? *same : query.columns.emplace_back()) = column;
  };
  if (!node.time_column.empty()) {
    if (!stream.time) return InvalidArgument("the stream has no event time; call WithEventTime before ToTable");
    put(node.time_column, columns.Ref(*stream.time));
  }
  if (!node.processing_time_column.empty()) put(node.processing_time_column, KnownCall("PROCTIME", {}));
  return query;
}

StatusOr<BoundStream> UnionOfStreams(std::span<const BoundStream> inputs, const Origin& origin, ColumnTable& columns) {
  BoundStream result{.record = NewColumns(FieldsOf(inputs[0].record), columns)};
  step::Union all{.ids = IdsOf(result.record)};
  if (inputs[0].time) all.ids.push_back(result.time.emplace(columns.Copy(*inputs[0].time)));
  Nodes nodes;
  for (const BoundStream& input : inputs) {
    if (FieldsOf(input.record) != FieldsOf(result.record))
      return InvalidArgument("the streams of a Union have different columns");
    if (input.time.has_value() != result.time.has_value() ||
        (input.time && columns.type(*input.time) != columns.type(*result.time)))
      return InvalidArgument(
          "the streams of a Union must all have event time of one type, or none; call WithEventTime on each");
    ColumnIds ids = IdsOf(input.record);
    if (input.time) ids.push_back(*input.time);
    // Under new ids, since a column may be both a field and the time.
    Assignments items;
    for (ColumnId& id : ids) {
      items.push_back({columns.Copy(id), columns.Ref(id)});
      id = items.back().id;
    }
    all.sources.push_back(std::move(ids));
    nodes.push_back(Project(input.node, std::move(items)));
  }
  result.node = MakeNode(std::move(all), std::move(nodes), origin);
  return result;
}

StatusOr<std::vector<BoundStream>> BindOperator(step::User user, std::span<const BoundStream> inputs,
                                                std::span<const Type> outputs, const Origin& origin,
                                                ColumnTable& columns) {
  const abi::Node& node = *user.node;
  Nodes nodes;
  bool timed = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    step::User::Input input{.record = IdsOf(inputs[i].record), .time = inputs[i].time, .spread = node.inputs[i].spread};
    if (input.spread == step::User::Spread::kByKey) {
      input.key = input.record.at(node.inputs[i].key.value_or(input.record.size() - 1));
      if (!node.inputs[i].key) input.record.pop_back();
    }
    if (input.spread != step::User::Spread::kVersionsToAll) timed = timed && input.time;
    user.inputs.push_back(std::move(input));
    nodes.push_back(inputs[i].node);
  }
  if (node.needs_time && !timed)
    return InvalidArgument("{} needs event time, which its input lacks; call WithEventTime before it",
                           Quoted(node.name));
  for (step::User::Input& input : user.inputs) {
    if (!timed || node.assigns_time) input.time.reset();
  }

  std::vector<BoundStream> streams(std::max<size_t>(outputs.size(), 1));
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::vector<Field> fields = i == 0 && node.extends_input ? FieldsOf(inputs[0].record) : std::vector<Field>();
    fields.insert(fields.end(), outputs[i].fields().begin(), outputs[i].fields().end());
    streams[i].record = NewColumns(fields, columns);
    user.outputs.push_back(IdsOf(streams[i].record));
    // In the rows of the other outputs, these are NULL.
    for (const NamedColumn& column : outputs.size() > 1 ? streams[i].record : NamedColumns())
      columns.SetType(column.id, column.type.WithNullable(true));
  }
  // Versions have no time.
  if (!outputs.empty() && (node.assigns_time || (timed && !node.keeps_state_after_end))) {
    const bool local = !node.assigns_time && columns.type(*inputs[0].time).id() == TypeId::kTimestampLtz;
    user.time = columns.Add("$time", (local ? Type::TimestampLtz(3) : Type::Timestamp(3)).WithNullable(false));
  }
  if (outputs.size() > 1) user.which = columns.Add("$output", Type::BigInt().WithNullable(false));
  const NodePtr made = MakeNode(user, std::move(nodes), origin);
  for (size_t i = 0; i < streams.size(); ++i) {
    streams[i].node = made;
    streams[i].time = user.time;
    if (user.which) streams[i] = Pick(streams[i], *user.which, i, columns);
  }
  return streams;
}

}  // namespace weir::sql
