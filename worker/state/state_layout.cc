#include "worker/state/state_layout.h"

#include <algorithm>
#include <utility>

#include "common/data/type_proto.h"

namespace weir {
namespace {

using Proto = v1::TableLayout;
using Part = StateLayout::Part;
using ProtoParts = google::protobuf::RepeatedPtrField<Proto::Part>;

StatusOr<Part> PartFromProto(const Proto::Part& proto) {
  WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(proto.type()));
  if (type.id() != TypeId::kRow || !Proto::Encoding_IsValid(proto.encoding()) || !Proto::Role_IsValid(proto.role()) ||
      !Proto::Size_IsValid(proto.size())) {
    return DataLoss("a part of its layout is of no known kind");
  }
  return Part{std::move(type), proto.encoding(), proto.role(), proto.size()};
}

Status ReadParts(const ProtoParts& protos, StateLayout::Parts& parts) {
  for (const Proto::Part& proto : protos) {
    WEIR_ASSIGN_OR_RETURN(parts.emplace_back(), PartFromProto(proto));
  }
  return OkStatus();
}

void WritePart(const Part& part, Proto::Part& proto) {
  TypeToProto(part.type, proto.mutable_type());
  proto.set_encoding(part.encoding);
  proto.set_role(part.role);
  proto.set_size(part.size);
}

}  // namespace

StatusOr<StateLayout> StateLayout::FromProto(const Proto& proto) {
  StateLayout layout = {
      .value_repeats = proto.value_repeats(), .gives_up_rows = proto.gives_up_rows(), .is_shared = proto.is_shared()};
  WEIR_RETURN_IF_ERROR(ReadParts(proto.key(), layout.key));
  WEIR_RETURN_IF_ERROR(ReadParts(proto.item_key(), layout.item_key));
  WEIR_RETURN_IF_ERROR(ReadParts(proto.value(), layout.value));
  if (proto.has_note()) {
    WEIR_ASSIGN_OR_RETURN(layout.note, PartFromProto(proto.note()));
  }
  if (proto.has_input()) layout.input = proto.input();
  if (proto.has_aggregate()) layout.aggregate = proto.aggregate();
  if (proto.has_call()) layout.call = proto.call();
  return layout;
}

void StateLayout::ToProto(Proto& proto) const {
  for (const Part& part : key) WritePart(part, *proto.add_key());
  for (const Part& part : item_key) WritePart(part, *proto.add_item_key());
  for (const Part& part : value) WritePart(part, *proto.add_value());
  proto.set_value_repeats(value_repeats);
  if (note) WritePart(*note, *proto.mutable_note());
  proto.set_gives_up_rows(gives_up_rows);
  if (input) proto.set_input(*input);
  if (aggregate) *proto.mutable_aggregate() = *aggregate;
  if (call) proto.set_call(*call);
  proto.set_is_shared(is_shared);
}

const Part* StateLayout::Find(Proto::Role role) const {
  for (const Parts* parts : {&item_key, &value}) {
    if (const auto found = std::ranges::find(*parts, role, &Part::role); found != parts->end()) return &*found;
  }
  return nullptr;
}

Part* StateLayout::Find(Proto::Role role) { return const_cast<Part*>(std::as_const(*this).Find(role)); }

Type StateLayout::ContentType() const {
  std::vector<Field> fields;
  for (const Parts* parts : {&value, &item_key}) {
    for (const Part& part : *parts) {
      if (part.role != Proto::BOOKKEEPING) std::ranges::copy(part.type.fields(), std::back_inserter(fields));
    }
  }
  if (note) fields.push_back({"note", note->type});
  return Type::Row(std::move(fields));
}

namespace part {

Part Keys(Type columns) { return {std::move(columns), Proto::KEYS}; }
Part Columns(Type columns) { return {std::move(columns), Proto::ROWS}; }
Part Ordered(std::string name, Type type) { return {Type::Row({{std::move(name), std::move(type)}}), Proto::ORDERED}; }
Part Plain(Type columns) { return {std::move(columns), Proto::PLAIN}; }
Part Opaque(Type made_from) { return {std::move(made_from), Proto::OPAQUE}; }

Part Row(Type row, Proto::Size size) { return {std::move(row), Proto::ROWS, Proto::ROW, size}; }
Part PackedRow(Type row) { return Row(std::move(row), Proto::BEFORE); }
Part Accumulators(Type state) { return {std::move(state), Proto::ROWS, Proto::ACCUMULATORS}; }
Part Tallies(Type counts) { return {std::move(counts), Proto::PLAIN, Proto::TALLIES}; }

Part Number() { return {Type::Row({{"number", Type::BigInt()}}), Proto::ORDERED, Proto::BOOKKEEPING}; }
Part ChangeKind() { return {Type::Row({{"change", Type(TypeId::kTinyInt)}}), Proto::PLAIN, Proto::BOOKKEEPING}; }
Part PackedBytes() { return {Type::Row({}), Proto::OPAQUE, Proto::BOOKKEEPING, Proto::BEFORE}; }
Part Bytes() { return {Type::Row({}), Proto::OPAQUE, Proto::BOOKKEEPING}; }

StateLayout::Parts KeysAndWindow(Type keys) {
  return {Keys(std::move(keys)), Ordered("start", Type::Timestamp(3)), Ordered("end", Type::Timestamp(3))};
}
StateLayout::Parts KeysAndSession(Type keys) { return {Keys(std::move(keys)), Ordered("session")}; }

}  // namespace part

StateLayout OpaqueLayout(Type value_type) { return {.value = {part::Opaque(std::move(value_type))}}; }

Type Numbered(const Type& row, std::string_view stem) {
  std::vector<Field> fields;
  for (const Field& field : row.fields()) fields.push_back({fmt::format("{}_{}", stem, fields.size() + 1), field.type});
  return Type::Row(std::move(fields));
}

}  // namespace weir
