#include "common/data/type_proto.h"

#include "weir/v1/data.pb.h"

namespace weir {
namespace {

bool HasValidPrecision(const Type& type) {
  if (type.id() == TypeId::kDecimal) {
    return type.precision() >= 1 && type.precision() <= kMaxDecimalPrecision && type.scale() >= 0 &&
           type.scale() <= type.precision();
  }
  const bool is_time = type.is_timestamp() || type.id() == TypeId::kTime;
  return type.precision() >= 0 && (!is_time || type.precision() <= 9);
}

StatusOr<Type> Assemble(const v1::Type& proto, std::vector<Field> fields) {
  const auto id = static_cast<TypeId>(proto.id());
  if (id == TypeId::kRow) return Type::Row(std::move(fields));
  if (id == TypeId::kArray && fields.size() == 1) return Type::Array(fields[0].type);
  if (id == TypeId::kMap && fields.size() == 2) return Type::Map(fields[0].type, fields[1].type);
  if (id == TypeId::kMultiset && fields.size() == 2) return Type::Multiset(fields[0].type);
  Type type(id, proto.precision(), proto.scale());
  if (type.is_nested() || !fields.empty() || !HasValidPrecision(type)) {
    return InvalidArgument("malformed type with id {}", proto.id());
  }
  return type;
}

}  // namespace

void TypeToProto(const Type& type, v1::Type* proto) {
  proto->Clear();
  proto->set_id(static_cast<uint32_t>(type.id()));
  proto->set_precision(type.precision());
  proto->set_scale(type.scale());
  proto->set_not_null(!type.nullable());
  for (const Field& field : type.fields()) {
    v1::Field* added = proto->add_fields();
    added->set_name(field.name);
    TypeToProto(field.type, added->mutable_type());
  }
}

StatusOr<Type> TypeFromProto(const v1::Type& proto) {
  if (proto.id() > static_cast<uint32_t>(TypeId::kRow)) return InvalidArgument("unknown type id {}", proto.id());
  std::vector<Field> fields;
  for (const v1::Field& field : proto.fields()) {
    WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(field.type()));
    fields.push_back({field.name(), std::move(type)});
  }
  WEIR_ASSIGN_OR_RETURN(const Type type, Assemble(proto, std::move(fields)));
  return type.WithNullable(!proto.not_null());
}

}  // namespace weir
