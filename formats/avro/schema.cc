#include "formats/avro/schema.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/base/strings.h"
#include "formats/avro/binary.h"

namespace weir::avro {
namespace {

using Json = simdjson::dom::element;
using JsonOr = simdjson::simdjson_result<Json>;

constexpr auto kKindNames =
    std::to_array<std::string_view>({"null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed",
                                     "enum", "array", "map", "record", "union"});

struct TimeType {
  std::string_view name;
  Kind kind;
  Logical logical;
  int scale;
};

constexpr auto kTimeTypes = std::to_array<TimeType>({
    {"date", Kind::kInt, Logical::kDate, 0},
    {"time-millis", Kind::kInt, Logical::kTime, 3},
    {"time-micros", Kind::kLong, Logical::kTime, 6},
    {"timestamp-millis", Kind::kLong, Logical::kTimestamp, 3},
    {"timestamp-micros", Kind::kLong, Logical::kTimestamp, 6},
    {"timestamp-nanos", Kind::kLong, Logical::kTimestamp, 9},
    {"local-timestamp-millis", Kind::kLong, Logical::kLocalTimestamp, 3},
    {"local-timestamp-micros", Kind::kLong, Logical::kLocalTimestamp, 6},
    {"local-timestamp-nanos", Kind::kLong, Logical::kLocalTimestamp, 9},
});

template <typename T>
std::optional<T> JsonAs(const JsonOr& json) {
  T value{};
  return json.get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

template <typename T>
std::optional<T> JsonAs(Json json) {
  return JsonAs<T>(JsonOr(Json(json)));
}

std::vector<Json> ElementsOf(const JsonOr& json) {
  std::vector<Json> elements;
  if (const auto array = JsonAs<simdjson::dom::array>(json)) {
    for (const Json element : *array) elements.push_back(element);
  }
  return elements;
}

std::vector<std::string> TextsOf(const JsonOr& json) {
  std::vector<std::string> texts;
  for (const Json element : ElementsOf(json)) texts.emplace_back(JsonAs<std::string_view>(element).value_or(""));
  return texts;
}

// A default spells each byte as the character of that number.
std::optional<std::string> BytesOfDefault(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto lead = static_cast<uint8_t>(text[at]);
    if (lead > 0xC3) return std::nullopt;
    bytes += static_cast<char>(lead < 0x80 ? lead : (lead << 6) | (text[++at] & 0x3F));
  }
  return bytes;
}

bool WriteDefault(const Node& type, Json json, std::string& out);

bool WriteTextDefault(const Node& type, std::string_view text, std::string& out) {
  if (type.kind == Kind::kEnum) {
    const auto symbol = std::ranges::find(type.symbols, text);
    WriteLong(symbol - type.symbols.begin(), out);
    return symbol != type.symbols.end();
  }
  const std::optional<std::string> bytes = type.is_binary() ? BytesOfDefault(text) : std::string(text);
  if (!bytes) return false;
  if (type.kind != Kind::kFixed) WriteLong(std::ssize(*bytes), out);
  out += *bytes;
  return type.kind != Kind::kFixed || bytes->size() == type.size;
}

bool WriteRecordDefault(const Node& type, Json json, std::string& out) {
  // Defaults that are made of defaults can double at each level.
  constexpr size_t kMostBytes = 64 << 10;
  return json.is_object() && std::ranges::all_of(type.fields, [&](const RecordField& field) {
           if (const auto value = JsonAs<Json>(json[field.name])) return WriteDefault(*field.type, *value, out);
           out += field.default_value.value_or("");
           return field.default_value && out.size() < kMostBytes;
         });
}

bool WriteListDefault(const Node& type, Json json, std::string& out) {
  if (type.kind == Kind::kArray) {
    if (!json.is_array()) return false;
    for (const Json item : ElementsOf(Json(json))) {
      WriteLong(1, out);
      if (!WriteDefault(*type.children[0], item, out)) return false;
    }
  } else {
    const auto object = JsonAs<simdjson::dom::object>(json);
    if (!object) return false;
    for (const auto& [key, value] : *object) {
      WriteLong(1, out);
      WriteSized(key, out);
      if (!WriteDefault(*type.children[0], value, out)) return false;
    }
  }
  WriteLong(0, out);
  return true;
}

// False if `json` is no value of the type.
bool WriteDefault(const Node& type, Json json, std::string& out) {
  switch (type.kind) {
    case Kind::kNull: return json.is_null();
    case Kind::kBoolean: PutFixed(out, JsonAs<bool>(json).value_or(false)); return json.is_bool();
    case Kind::kInt:
    case Kind::kLong: WriteLong(JsonAs<int64_t>(json).value_or(0), out); return json.is_int64();
    case Kind::kFloat: PutFixed<float>(out, JsonAs<double>(json).value_or(0)); return json.is_number();
    case Kind::kDouble: PutFixed(out, JsonAs<double>(json).value_or(0)); return json.is_number();
    case Kind::kArray:
    case Kind::kMap: return WriteListDefault(type, json, out);
    case Kind::kRecord: return WriteRecordDefault(type, json, out);
    case Kind::kUnion: {
      // Trying more than one branch that holds further values could take exponential time.
      const size_t start = out.size();
      for (size_t branch = 0; branch < type.children.size(); ++branch) {
        const Node& choice = *type.children[branch];
        out.resize(start);
        WriteLong(static_cast<int64_t>(branch), out);
        if (WriteDefault(choice, json, out)) return true;
        if (choice.kind == Kind::kArray ? json.is_array() : choice.kind > Kind::kArray && json.is_object()) break;
      }
      return false;
    }
    default: return json.is_string() && WriteTextDefault(type, *JsonAs<std::string_view>(json), out);
  }
}

// The specification says to ignore a logical type that is unknown or does not fit.
void ReadLogicalType(Json json, Node& node) {
  constexpr int64_t kMostDigits = 10'000;
  const std::string_view name = JsonAs<std::string_view>(json["logicalType"]).value_or("");
  const int64_t precision = JsonAs<int64_t>(json["precision"]).value_or(0);
  const int64_t scale = JsonAs<int64_t>(json["scale"]).value_or(0);
  if (name == "decimal" && node.is_binary() && precision >= 1 && precision <= kMostDigits && scale >= 0 &&
      scale <= precision) {
    node.logical = Logical::kDecimal;
    node.precision = static_cast<int>(precision);
    node.scale = static_cast<int>(scale);
  }
  for (const TimeType& time : kTimeTypes) {
    if (time.name != name || time.kind != node.kind) continue;
    node.logical = time.logical;
    node.scale = time.scale;
  }
}

class SchemaParser {
 public:
  explicit SchemaParser(std::deque<Node>& nodes) : nodes_(nodes) {}

  StatusOr<const Node*> ParseText(const std::string& text) {
    constexpr size_t kDeepest = 256;
    simdjson::dom::parser parser;
    Json json;
    simdjson::error_code error = parser.allocate(text.size(), kDeepest);
    if (error == simdjson::SUCCESS) error = parser.parse(text).get(json);
    if (error == simdjson::DEPTH_ERROR) return InvalidArgument("it is nested too deeply");
    if (error != simdjson::SUCCESS) return InvalidArgument("it is not JSON");
    return Parse(json, "");
  }

 private:
  // `space` is the enclosing namespace with its dot.
  StatusOr<const Node*> Parse(const std::optional<Json>& json, const std::string& space) {
    if (!json) return InvalidArgument("a type is missing");
    if (json->is_array()) return ParseUnion(*json, space);
    const std::optional<Json> type = json->is_object() ? JsonAs<Json>((*json)["type"]) : json;
    if (json->is_object() && !(type && type->is_string())) return Parse(type, space);
    const std::optional<std::string_view> name = JsonAs<std::string_view>(*type);
    if (!name) return InvalidArgument("{} is not a type", Quoted(simdjson::minify(*type)));
    const auto kind = static_cast<Kind>(std::ranges::find(kKindNames, *name) - kKindNames.begin());
    if (kind > (json->is_object() ? Kind::kRecord : Kind::kString)) return Find(std::string(*name), space);
    Node& node = nodes_.emplace_back(Node{kind});
    if (kind == Kind::kArray || kind == Kind::kMap) {
      const std::optional<Json> child = JsonAs<Json>((*json)[kind == Kind::kArray ? "items" : "values"]);
      WEIR_ASSIGN_OR_RETURN(node.children.emplace_back(), Parse(child, space));
    } else if (kind > Kind::kString) {
      WEIR_RETURN_IF_ERROR(Define(*json, space, node));
    }
    ReadLogicalType(*json, node);
    return &node;
  }

  StatusOr<const Node*> ParseUnion(Json json, const std::string& space) {
    Node& node = nodes_.emplace_back(Node{Kind::kUnion});
    for (const Json branch : ElementsOf(Json(json))) {
      WEIR_ASSIGN_OR_RETURN(node.children.emplace_back(), Parse(branch, space));
      if (node.children.back()->kind == Kind::kUnion) return InvalidArgument("a union holds a union");
    }
    return &node;
  }

  StatusOr<const Node*> Find(const std::string& name, const std::string& space) const {
    for (const std::string& full_name : {space + name, name}) {
      if (const auto found = named_.find(full_name); found != named_.end()) return found->second;
    }
    return InvalidArgument("the type {} is not defined", Quoted(name));
  }

  Status Define(Json json, const std::string& space, Node& node) {
    std::string name(JsonAs<std::string_view>(json["name"]).value_or(""));
    if (name.empty()) return InvalidArgument("a type of the kind '{}' has no name", node.Describe());
    if (name.find('.') == std::string::npos) {
      const std::optional<std::string_view> own = JsonAs<std::string_view>(json["namespace"]);
      if (!own) {
        name = space + name;
      } else if (!own->empty()) {
        name = fmt::format("{}.{}", *own, name);
      }
    }
    named_[name] = &node;
    if (node.kind == Kind::kRecord) return ParseFields(json["fields"], name, node);
    node.symbols = TextsOf(json["symbols"]);
    const std::optional<uint64_t> size = JsonAs<uint64_t>(json["size"]);
    node.size = size.value_or(0);
    return node.kind == Kind::kEnum || size ? OkStatus() : InvalidArgument("the fixed {} has no size", Quoted(name));
  }

  Status ParseFields(const JsonOr& fields, const std::string& record, Node& node) {
    if (!fields.is_array()) return InvalidArgument("the record {} has no list of fields", Quoted(record));
    for (const Json json : ElementsOf(fields)) {
      RecordField field{std::string(JsonAs<std::string_view>(json["name"]).value_or("")), TextsOf(json["aliases"])};
      if (field.name.empty()) return InvalidArgument("a field of {} has no name", Quoted(record));
      WEIR_ASSIGN_OR_RETURN(field.type, Parse(JsonAs<Json>(json["type"]), record.substr(0, record.rfind('.') + 1)));
      // Registries hold schemas with defaults of the wrong type, which Java reads all the same.
      const std::optional<Json> fallback = JsonAs<Json>(json["default"]);
      if (std::string bytes; fallback && WriteDefault(*field.type, *fallback, bytes)) field.default_value = bytes;
      node.fields.push_back(std::move(field));
    }
    return OkStatus();
  }

  std::deque<Node>& nodes_;
  std::map<std::string, const Node*> named_;
};

}  // namespace

std::string Node::Describe() const {
  if (logical == Logical::kDecimal) return fmt::format("decimal({}, {})", precision, scale);
  for (const TimeType& time : kTimeTypes) {
    if (time.logical == logical && time.scale == scale) return std::string(time.name);
  }
  return std::string(kKindNames[static_cast<size_t>(kind)]);
}

StatusOr<SchemaPtr> Schema::Parse(std::string text, std::span<const std::string> references) {
  auto schema = std::make_shared<Schema>();
  SchemaParser parser(schema->nodes_);
  for (const std::string& reference : references) WEIR_RETURN_IF_ERROR(parser.ParseText(reference).status());
  WEIR_ASSIGN_OR_RETURN(schema->root_, parser.ParseText(text));
  schema->text_ = std::move(text);
  return schema;
}

}  // namespace weir::avro
