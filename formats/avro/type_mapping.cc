#include "formats/avro/type_mapping.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir::avro {
namespace {

std::string InJson(std::string_view text) {
  std::string json;
  WriteJsonString(text, json);
  return json;
}

class SchemaComposer {
 public:
  explicit SchemaComposer(bool legacy_timestamps) : legacy_timestamps_(legacy_timestamps) {}

  // `name` is for a record.
  StatusOr<std::string> Compose(const Type& type, const std::string& name) {
    WEIR_ASSIGN_OR_RETURN(std::string text, ComposePresent(type, name));
    return type.nullable() && type.id() != TypeId::kNull ? fmt::format(R"(["null",{}])", text) : text;
  }

 private:
  static std::string WithLogicalType(std::string_view type, std::string_view logical) {
    return fmt::format(R"({{"type":"{}","logicalType":"{}"}})", type, logical);
  }

  StatusOr<std::string> ComposePresent(const Type& type, const std::string& name) {
    switch (type.id()) {
      case TypeId::kNull: return R"("null")";
      case TypeId::kBoolean: return R"("boolean")";
      case TypeId::kTinyInt:
      case TypeId::kSmallInt:
      case TypeId::kInt: return R"("int")";
      case TypeId::kBigInt: return R"("long")";
      case TypeId::kFloat: return R"("float")";
      case TypeId::kDouble: return R"("double")";
      case TypeId::kChar:
      case TypeId::kVarchar: return R"("string")";
      case TypeId::kBinary:
      case TypeId::kVarbinary: return R"("bytes")";
      case TypeId::kDecimal:
        return fmt::format(R"({{"type":"bytes","logicalType":"decimal","precision":{},"scale":{}}})", type.precision(),
                           type.scale());
      case TypeId::kDate: return WithLogicalType("int", "date");
      case TypeId::kTime: return WithLogicalType("int", "time-millis");
      case TypeId::kTimestamp:
      case TypeId::kTimestampLtz: return ComposeTimestamp(type);
      case TypeId::kArray: {
        WEIR_ASSIGN_OR_RETURN(const std::string items, Compose(type.child(0), name));
        return fmt::format(R"({{"type":"array","items":{}}})", items);
      }
      case TypeId::kMap:
      case TypeId::kMultiset: return ComposeMap(type, name);
      case TypeId::kRow: return ComposeRecord(type, name);
      default: return Unsupported("Avro cannot hold an {}; cast it to a number", type.ToString());
    }
  }

  std::string ComposeTimestamp(const Type& type) const {
    const bool is_local = type.id() == TypeId::kTimestamp && !legacy_timestamps_;
    const char* unit = type.precision() <= 3 ? "millis" : type.precision() <= 6 ? "micros" : "nanos";
    return WithLogicalType("long", fmt::format("{}timestamp-{}", is_local ? "local-" : "", unit));
  }

  StatusOr<std::string> ComposeMap(const Type& type, const std::string& name) {
    if (!type.child(0).is_text())
      return Unsupported("Avro cannot hold a {}, as its keys are not strings", type.ToString());
    WEIR_ASSIGN_OR_RETURN(const std::string values,
                          Compose(type.id() == TypeId::kMap ? type.child(1) : Type::Int(), name));
    return fmt::format(R"({{"type":"map","values":{}}})", values);
  }

  StatusOr<std::string> ComposeRecord(const Type& type, std::string name) {
    const char* space = names_.empty() ? R"("namespace":"org.apache.flink.avro.generated",)" : "";
    while (!names_.insert(name).second) name += '_';
    std::vector<std::string> fields;
    for (const Field& field : type.fields()) {
      WEIR_ASSIGN_OR_RETURN(const std::string text, Compose(field.type, name + "_" + field.name));
      fields.push_back(fmt::format(R"({{"name":{},"type":{}{}}})", InJson(field.name), text,
                                   field.type.nullable() ? R"(,"default":null)" : ""));
    }
    return fmt::format(R"({{"type":"record","name":{},{}"fields":[{}]}})", InJson(name), space, JoinText(fields, ","));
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
  WEIR_ASSIGN_OR_RETURN(std::string text,
                        SchemaComposer(legacy_timestamps).Compose(row_type.WithNullable(false), "record"));
  return Schema::Parse(std::move(text));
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
