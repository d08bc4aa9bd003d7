#include "formats/avro/type_mapping.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "common/base/json.h"
#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir::avro {
namespace {

class SchemaComposer {
 public:
  explicit SchemaComposer(bool legacy_timestamps) : legacy_timestamps_(legacy_timestamps) {}

  // `name` is for a record.
  StatusOr<Json> Compose(const Type& type, const std::string& name) {
    WEIR_ASSIGN_OR_RETURN(Json schema, ComposePresent(type, name));
    if (!type.nullable() || type.id() == TypeId::kNull) return schema;
    return Json::array({"null", std::move(schema)});
  }

 private:
  static Json WithLogicalType(std::string_view type, std::string_view logical) {
    return {{"type", type}, {"logicalType", logical}};
  }

  StatusOr<Json> ComposePresent(const Type& type, const std::string& name) {
    switch (type.id()) {
      case TypeId::kNull: return Json("null");
      case TypeId::kBoolean: return Json("boolean");
      case TypeId::kTinyInt:
      case TypeId::kSmallInt:
      case TypeId::kInt: return Json("int");
      case TypeId::kBigInt: return Json("long");
      case TypeId::kFloat: return Json("float");
      case TypeId::kDouble: return Json("double");
      case TypeId::kChar:
      case TypeId::kVarchar: return Json("string");
      case TypeId::kBinary:
      case TypeId::kVarbinary: return Json("bytes");
      case TypeId::kDecimal:
        return Json{
            {"type", "bytes"}, {"logicalType", "decimal"}, {"precision", type.precision()}, {"scale", type.scale()}};
      case TypeId::kDate: return WithLogicalType("int", "date");
      case TypeId::kTime: return WithLogicalType("int", "time-millis");
      case TypeId::kTimestamp:
      case TypeId::kTimestampLtz: return ComposeTimestamp(type);
      case TypeId::kArray: {
        WEIR_ASSIGN_OR_RETURN(Json items, Compose(type.child(0), name));
        return Json{{"type", "array"}, {"items", std::move(items)}};
      }
      case TypeId::kMap:
      case TypeId::kMultiset: return ComposeMap(type, name);
      case TypeId::kRow: return ComposeRecord(type, name);
      default: return Unsupported("Avro cannot hold an {}; cast it to a number", type.ToString());
    }
  }

  Json ComposeTimestamp(const Type& type) const {
    const bool is_local = type.id() == TypeId::kTimestamp && !legacy_timestamps_;
    const char* unit = "nanos";
    if (type.precision() <= 6) unit = "micros";
    if (type.precision() <= 3) unit = "millis";
    return WithLogicalType("long", fmt::format("{}timestamp-{}", is_local ? "local-" : "", unit));
  }

  StatusOr<Json> ComposeMap(const Type& type, const std::string& name) {
    if (!type.child(0).is_text())
      return Unsupported("Avro cannot hold a {}, as its keys are not strings", type.ToString());
    WEIR_ASSIGN_OR_RETURN(Json values, Compose(type.id() == TypeId::kMap ? type.child(1) : Type::Int(), name));
    return Json{{"type", "map"}, {"values", std::move(values)}};
  }

  StatusOr<Json> ComposeRecord(const Type& type, std::string name) {
    const bool is_outermost = names_.empty();
    while (!names_.insert(name).second) name += '_';
    Json record = {{"type", "record"}, {"name", name}};
    if (is_outermost) record["namespace"] = "org.apache.flink.avro.generated";
    record["fields"] = Json::array();
    for (const Field& field : type.fields()) {
      WEIR_ASSIGN_OR_RETURN(Json field_type, Compose(field.type, name + "_" + field.name));
      Json described = {{"name", field.name}, {"type", std::move(field_type)}};
      if (field.type.nullable()) described["default"] = nullptr;
      record["fields"].push_back(std::move(described));
    }
    return record;
  }

  bool legacy_timestamps_;
  std::set<std::string> names_;
};

// Every type is nullable, as other files of the table may lack the field.
class TypeFinder {
 public:
  explicit TypeFinder(bool legacy_timestamps) : legacy_timestamps_(legacy_timestamps) {}

  StatusOr<Type> Find(const Node& node, int depth) {
    constexpr size_t kMostTypes = 100'000;
    if (depth >= kMaxTypeDepth || ++count_ > kMostTypes) return InvalidArgument("it contains itself, or is too large");
    if (node.logical != Logical::kNone) return OfLogical(node);
    switch (node.kind) {
      case Kind::kBoolean: return Type::Boolean();
      case Kind::kInt: return Type::Int();
      case Kind::kLong: return Type::BigInt();
      case Kind::kFloat: return Type(TypeId::kFloat);
      case Kind::kDouble: return Type::Double();
      case Kind::kBytes:
      case Kind::kFixed: return Type::Bytes();
      case Kind::kArray:
      case Kind::kMap: {
        WEIR_ASSIGN_OR_RETURN(const Type child, Find(*node.children[0], depth + 1));
        return node.kind == Kind::kArray ? Type::Array(child) : Type::Map(Type::String(), child);
      }
      case Kind::kRecord: return OfRecord(node, depth);
      case Kind::kUnion: return OfUnion(node, depth);
      default: return Type::String();
    }
  }

 private:
  StatusOr<Type> OfLogical(const Node& node) const {
    switch (node.logical) {
      case Logical::kDecimal:
        if (node.precision > kMaxDecimalPrecision) return InvalidArgument("no DECIMAL holds a {}", node.Describe());
        return Type::Decimal(node.precision, node.scale);
      case Logical::kDate: return Type::Date();
      case Logical::kTime: return Type::Time(3);
      case Logical::kTimestamp:
        return legacy_timestamps_ ? Type::Timestamp(node.scale) : Type::TimestampLtz(node.scale);
      default: return Type::Timestamp(node.scale);
    }
  }

  StatusOr<Type> OfRecord(const Node& node, int depth) {
    std::vector<Field> fields;
    for (const RecordField& field : node.fields) {
      const StatusOr<Type> type = Find(*field.type, depth + 1);
      if (!type.ok()) return depth == 0 ? Annotate(type.status(), Quoted(field.name)) : type.status();
      fields.push_back({field.name, *type});
    }
    return Type::Row(std::move(fields));
  }

  StatusOr<Type> OfUnion(const Node& node, int depth) {
    std::vector<const Node*> branches = node.children;
    std::erase_if(branches, [](const Node* branch) { return branch->kind == Kind::kNull; });
    if (branches.size() > 1) return InvalidArgument("it is a union of several types");
    return branches.empty() ? Type::String() : Find(*branches[0], depth);
  }

  bool legacy_timestamps_;
  size_t count_ = 0;
};

}  // namespace

StatusOr<SchemaPtr> SchemaOf(const Type& row_type, bool legacy_timestamps) {
  WEIR_ASSIGN_OR_RETURN(const Json schema,
                        SchemaComposer(legacy_timestamps).Compose(row_type.WithNullable(false), "record"));
  return Schema::Parse(DumpJson(schema));
}

Status CheckFieldNames(const Type& type) {
  // Java also takes the letters of other scripts.
  const auto is_allowed = [](unsigned char c) { return absl::ascii_isalnum(c) || c == '_' || c >= 0x80; };
  for (const Field& field : type.fields()) {
    if (type.id() == TypeId::kRow &&
        (field.name.empty() || absl::ascii_isdigit(field.name[0]) || !std::ranges::all_of(field.name, is_allowed))) {
      return InvalidArgument("Avro does not allow the name {}; use letters, digits and _, and no digit first",
                             Quoted(field.name));
    }
    WEIR_RETURN_IF_ERROR(CheckFieldNames(field.type));
  }
  return OkStatus();
}

StatusOr<Type> RowTypeOf(const Schema& schema, bool legacy_timestamps) {
  StatusOr<Type> type = TypeFinder(legacy_timestamps).Find(schema.root(), 0);
  if (!type.ok()) return InvalidArgument("the schema fits no columns: {}; declare them", Message(type.status()));
  if (type->id() != TypeId::kRow) return InvalidArgument("the schema is not that of a record");
  return type;
}

}  // namespace weir::avro
