// Reading JSON text by paths, and making it of SQL values.
#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/data/scalar_text.h"
#include "common/expr/functions/json_document.h"
#include "common/expr/functions/json_path.h"
#include "common/expr/functions/lists.h"
#include "common/expr/prepared.h"
#include "common/expr/registry.h"

namespace weir {
namespace {

using MaybeJson = std::optional<std::string_view>;
using ValueKind = JsonValue::Kind;

std::string_view WordIn(const Expr& call, size_t argument) {
  return ConstantOf<std::string_view>(call.arguments[argument]).value_or("");
}

// Finds what a call's path names in a text. As in Flink, a JSON null counts as nothing.
class PathFinder {
 public:
  explicit PathFinder(const Expr& call) : parts_(std::make_shared<Parts>(call)) {}

  const JsonValue* Find(std::string_view text, std::string_view path_text) {
    StatusOr<JsonPath>& path = parts_->paths.Get(path_text, JsonPath::Compile);
    lax_ = path.ok() && path->is_lax();
    const JsonValue* root = path.ok() ? parts_->document.Parse(text) : nullptr;
    const JsonValue* found = root != nullptr ? path->Find(*root) : nullptr;
    return found != nullptr && found->kind != ValueKind::kNull ? found : nullptr;
  }

  // Whether finding nothing, or the wrong kind of value, is no error.
  bool is_lax() const { return lax_; }

 private:
  struct Parts {
    explicit Parts(const Expr& call) : paths(call, 1) {}

    Prepared<StatusOr<JsonPath>> paths;
    JsonDocument document;
  };

  std::shared_ptr<Parts> parts_;
  bool lax_ = false;
};

std::nullopt_t FailAtPath(Call& call, std::string_view text, std::string_view path) {
  return call.Fail("the path {} finds no fitting value in {}", Quoted(path), Quoted(text));
}

Status CheckPath(Expr& call) {
  const Status status = JsonPath::Compile(WordIn(call, 1)).status();
  return absl::IsUnimplemented(status) ? status : OkStatus();
}

bool HasErrorClause(const Expr& call) {
  return std::any_of(call.arguments.begin() + 2, call.arguments.end(), [](const ExprPtr& word) {
    return word->type.is_text() && ConstantOf<std::string_view>(word) == "ERROR";
  });
}

KernelPtr ExistsKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context,
                  [finder = PathFinder(call), on_error = WordIn(call, 2)](
                      Call& row, std::string_view text, std::string_view path) mutable -> std::optional<bool> {
                    if (finder.Find(text, path) != nullptr) return true;
                    if (finder.is_lax() || on_error == "FALSE" || on_error == "TRUE")
                      return !finder.is_lax() && on_error == "TRUE";
                    return on_error == "ERROR" ? FailAtPath(row, text, path) : std::nullopt;
                  });
}

// The value is found as text, and then cast.
Status BindJsonValue(Expr& call) {
  WEIR_RETURN_IF_ERROR(CheckPath(call));
  const Type returned = call.arguments[2]->type;
  std::vector<ExprPtr> arguments = call.arguments;
  arguments.erase(arguments.begin() + 2);
  for (const size_t fallback : {3, 5}) {
    WEIR_ASSIGN_OR_RETURN(arguments[fallback], MakeCast(arguments[fallback], Type::String()));
  }
  WEIR_ASSIGN_OR_RETURN(const ExprPtr text, MakeCall("$JSON_SCALAR", std::move(arguments)));
  // A value that is not of the type is an error too.
  const bool fails = WordIn(call, 5) == "ERROR";
  WEIR_ASSIGN_OR_RETURN(const ExprPtr value, MakeCast(text, returned, /*null_on_error=*/!fails));
  if (WordIn(call, 5) != "DEFAULT" || returned.is_text()) return Replace(call, value);
  WEIR_ASSIGN_OR_RETURN(const ExprPtr fallback, MakeCast(call.arguments[6], returned));
  WEIR_ASSIGN_OR_RETURN(const ExprPtr found, MakeCall("IS NOT NULL", {text}));
  WEIR_ASSIGN_OR_RETURN(const ExprPtr typed, MakeCall("COALESCE", {value, fallback}));
  return Replace(call, MakeCall("CASE", {found, typed, MakeNull(returned)}));
}

KernelPtr ScalarKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(
      call, context,
      [finder = PathFinder(call)](Call& row, std::string_view text, std::string_view path) mutable -> MaybeJson {
        if (const JsonValue* value = finder.Find(text, path); value != nullptr && value->is_scalar()) {
          std::string& out = row.Scratch();
          value->WriteBare(out);
          return row.Keep(out);
        }
        const size_t clause = finder.is_lax() ? 2 : 4;
        if (WordIn(row.expr(), clause) == "ERROR") return FailAtPath(row, text, path);
        return row.argument(clause + 1).is_null() ? MaybeJson() : row.argument(clause + 1).as<std::string_view>();
      });
}

Status BindJsonQuery(Expr& call) {
  const Type returned = call.arguments[2]->type;
  if (!returned.is_text() && (returned.id() != TypeId::kArray || !returned.child(0).is_text()))
    return WrongArguments(call, "it returns STRING or ARRAY<STRING>");
  SetType(call, returned.is_text() ? Type::String() : Type::Array(Type::String()));
  return CheckPath(call);
}

// The array or object that JSON_QUERY gives, if any.
std::optional<JsonValue> Query(Call& call, PathFinder& finder, std::string_view text, std::string_view path) {
  const JsonValue* found = finder.Find(text, path);
  const std::string_view wrapper = WordIn(call.expr(), 3);
  if (found != nullptr &&
      (wrapper == "UNCONDITIONAL" || (wrapper == "CONDITIONAL" && found->kind != ValueKind::kArray))) {
    return JsonValue{.kind = ValueKind::kArray, .children = {found, 1}};
  }
  if (found != nullptr && !found->is_scalar()) return *found;
  const std::string_view otherwise = WordIn(call.expr(), finder.is_lax() ? 4 : 5);
  if (otherwise.starts_with("EMPTY"))
    return JsonValue{otherwise == "EMPTY ARRAY" ? ValueKind::kArray : ValueKind::kObject};
  return otherwise == "ERROR" ? FailAtPath(call, text, path) : std::nullopt;
}

KernelPtr QueryKernel(const Expr& call, const EvalContext& context) {
  if (call.type.is_text()) {
    return LiftBody(
        call, context,
        [finder = PathFinder(call)](Call& row, std::string_view text, std::string_view path) mutable -> MaybeJson {
          const std::optional<JsonValue> value = Query(row, finder, text, path);
          if (!value) return std::nullopt;
          std::string& out = row.Scratch();
          value->Write(out);
          return row.Keep(out);
        });
  }
  return LiftBody(call, context,
                  [finder = PathFinder(call)](Call& row, std::string_view text,
                                              std::string_view path) mutable -> std::optional<Range> {
                    const std::optional<JsonValue> value = Query(row, finder, text, path);
                    if (!value || value->kind != ValueKind::kArray) return std::nullopt;
                    ListBuilder elements(row);
                    for (const JsonValue& element : value->children) {
                      std::string& out = row.Scratch();
                      element.WriteBare(out);
                      element.kind == ValueKind::kNull ? elements.AddText(std::nullopt) : elements.AddCopy(out);
                    }
                    return elements.range();
                  });
}

// The word for it in IS JSON.
std::string_view ShapeOf(const JsonValue& value) {
  if (value.is_scalar()) return "SCALAR";
  return value.kind == ValueKind::kArray ? "ARRAY" : "OBJECT";
}

KernelPtr IsJsonKernel(const Expr& call, const EvalContext& context) {
  const auto is_json = [document = std::make_shared<JsonDocument>(), wanted = WordIn(call, 1)](MaybeJson text) {
    const JsonValue* value = text ? document->Parse(*text) : nullptr;
    return value != nullptr && (wanted == "VALUE" || wanted == ShapeOf(*value));
  };
  return LiftBody(call, context, is_json);
}

using Members = std::map<std::string, std::string>;

void WriteMembers(const Members& members, std::string& out) {
  out += '{';
  for (const auto& [key, value] : members) {
    if (&key != &members.begin()->first) out += ',';
    WriteJsonString(key, out);
    out.append(":").append(value);
  }
  out += '}';
}

void WriteAsJson(Cell value, std::string& out);

void WriteNestedAsJson(Cell value, std::string& out) {
  const Type& type = value.column->type();
  Members members;
  if (type.id() == TypeId::kRow) {
    for (size_t i = 0; i < type.fields().size(); ++i)
      WriteAsJson({&value.column->child(i), value.row}, members[type.fields()[i].name]);
    return WriteMembers(members, out);
  }
  const List list = ListOf(value);
  if (type.id() == TypeId::kArray) {
    out += '[';
    for (uint32_t i = 0; i < list.size(); ++i) {
      if (i > 0) out += ',';
      WriteAsJson(list[i], out);
    }
    out += ']';
    return;
  }
  for (uint32_t i = 0; i < list.size(); ++i) {
    std::string key;
    WriteValue(*list[i].column, list[i].row, TimeZone(), key);
    std::string& member = members[key];
    // Of a repeated key, the last counts.
    member.clear();
    WriteAsJson(list.value(i), member);
  }
  WriteMembers(members, out);
}

void WriteAsJson(Cell value, std::string& out) {
  const Type& type = value.column->type();
  if (value.is_null()) {
    out += "null";
    return;
  }
  if (type.id() == TypeId::kBoolean) {
    out += value.as<bool>() ? "true" : "false";
    return;
  }
  if (type.is_nested()) return WriteNestedAsJson(value, out);
  std::string text;
  if (type.is_binary()) {
    WriteBase64(value.as<std::string_view>(), text);
  } else if (type.is_floating()) {
    WriteDouble(value.as<double>(), text);
  } else {
    WriteValue(*value.column, value.row, TimeZone(), text);
  }
  if (type.is_numeric() && (!type.is_floating() || std::isfinite(value.as<double>())))
    return WriteAsBigDecimal(text, out);
  if (type.is_timestamp()) {
    std::ranges::replace(text, ' ', 'T');
    if (type.precision() > 0) text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
    if (type.id() == TypeId::kTimestampLtz) text += 'Z';
  }
  WriteJsonString(text, out);
}

std::string_view ValueAsJson(Call& call, Cell value) {
  std::string& out = call.Scratch();
  WriteAsJson(value, out);
  return call.Keep(out);
}

// Makes JSON text of every `step`th argument from `first` on. Being a call of its own, each stays
// what it is when the optimiser folds it.
template <size_t kFirst, size_t kStep>
Status BindConstructor(Expr& call) {
  if ((call.arguments.size() - 1) % kStep != 0) return WrongArguments(call, "it takes a value after each key");
  std::vector<ExprPtr> arguments = call.arguments;
  for (size_t i = kFirst; i < arguments.size(); i += kStep) {
    if (kStep == 2 && !arguments[i - 1]->type.is_text()) return WrongArguments(call, "its keys are text");
    WEIR_ASSIGN_OR_RETURN(arguments[i],
                          IsJsonText(*arguments[i]) ? arguments[i] : MakeCall("JSON_STRING", {arguments[i]}));
  }
  return Replace(call, MakeCall("$" + call.function, std::move(arguments)));
}

// Nothing if the argument is left out.
MaybeJson ElementOf(const Call& call, size_t argument) {
  if (!call.argument(argument).is_null()) return call.argument(argument).as<std::string_view>();
  return WordIn(call.expr(), 0) == "NULL" ? MaybeJson("null") : std::nullopt;
}

std::string_view BuildArray(Call& call) {
  std::string& out = call.Scratch() += '[';
  for (size_t i = 1; i < call.argument_count(); ++i) {
    if (const MaybeJson element = ElementOf(call, i)) out.append(out.size() > 1 ? "," : "").append(*element);
  }
  return call.Keep(out += ']');
}

std::string_view BuildObject(Call& call) {
  Members members;
  for (size_t i = 2; i < call.argument_count(); i += 2) {
    if (const MaybeJson value = ElementOf(call, i))
      members[std::string(call.argument(i - 1).is_null() ? "null" : call.argument(i - 1).as<std::string_view>())] =
          *value;
  }
  std::string& out = call.Scratch();
  WriteMembers(members, out);
  return call.Keep(out);
}

KernelPtr NormalizeKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context,
                  [document = std::make_shared<JsonDocument>()](Call& row, std::string_view text) -> MaybeJson {
                    const JsonValue* value = document->Parse(text);
                    if (value == nullptr)
                      return TrimSpace(text).empty() ? std::nullopt : row.Fail("{} is not JSON", Quoted(text));
                    std::string& out = row.Scratch();
                    value->Write(out);
                    return row.Keep(out);
                  });
}

std::string_view QuoteAsJson(Call& call, std::string_view text) {
  std::string quoted;
  WriteJsonString(text, quoted);
  std::string& out = call.Scratch();
  for (std::string_view rest = quoted; !rest.empty();) {
    const char32_t code = TakeCodePoint(rest);
    if (code > 0xFFFF) out += fmt::format("\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10));
    if (code == '/') out += '\\';
    out += code < 0x80 ? std::string(1, static_cast<char>(code))
                       : fmt::format("\\u{:04x}", code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : uint32_t{code});
  }
  return call.Keep(out);
}

KernelPtr UnquoteKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context, [document = std::make_shared<JsonDocument>()](Call& row, std::string_view text) {
    const JsonValue* value = text.starts_with('"') ? document->Parse(text) : nullptr;
    return value != nullptr ? row.Keep(value->text) : text;
  });
}

}  // namespace

void RegisterJson(Registry& registry) {
  registry
      .Add("IS JSON(STRING text, KEYWORD kind) -> BOOLEAN!", "`text IS [NOT] JSON [VALUE|OBJECT|ARRAY|SCALAR]`.",
           IsJsonKernel)
      .ConstantsFrom(1);
  registry
      .Add("JSON_EXISTS(STRING text, STRING path, KEYWORD on_error) -> BOOLEAN?",
           "`JSON_EXISTS(text, path [TRUE|FALSE|UNKNOWN|ERROR ON ERROR])`: whether the path finds anything but null.",
           ExistsKernel)
      .Binds(CheckPath)
      .ConstantsFrom(2)
      .Fails(HasErrorClause);
  registry
      .Add(
          "JSON_VALUE(STRING text, STRING path, ANY returning, KEYWORD on_empty, ANY if_empty, KEYWORD on_error, ANY "
          "if_error) -> returning?",
          "`JSON_VALUE(text, path [RETURNING type] [NULL|ERROR|DEFAULT x ON EMPTY] [... ON ERROR])`: a scalar. Finding "
          "none is an error, or under `lax`, empty.")
      .Binds(BindJsonValue);
  registry
      .Add(
          "$JSON_SCALAR(STRING text, STRING path, KEYWORD on_empty, STRING if_empty, KEYWORD on_error, STRING "
          "if_error) -> STRING?",
          "", ScalarKernel)
      .Fails(HasErrorClause);
  registry
      .Add(
          "JSON_QUERY(STRING text, STRING path, ANY returning, KEYWORD wrapper, KEYWORD on_empty, KEYWORD on_error) -> "
          "returning?",
          "`JSON_QUERY(text, path [RETURNING ARRAY<STRING>] [WITH [CONDITIONAL] ARRAY WRAPPER] [NULL|ERROR|EMPTY "
          "ARRAY|EMPTY OBJECT ON EMPTY] [... ON ERROR])`: an array or an object.",
          QueryKernel)
      .Binds(BindJsonQuery)
      .ConstantsFrom(2)
      .Fails(HasErrorClause);
  registry.Add("JSON_STRING(ANY value) -> STRING", "A value as JSON.", Lift<ValueAsJson>);
  registry
      .Add("JSON_OBJECT(KEYWORD on_null, [ANY members...]) -> STRING!",
           "`JSON_OBJECT([KEY] key VALUE value, ... [NULL|ABSENT ON NULL])`, in order of key.")
      .Binds(BindConstructor<2, 2>);
  registry.Add("$JSON_OBJECT(KEYWORD on_null, [STRING members...]) -> STRING!", "", Lift<BuildObject>);
  registry
      .Add("JSON_ARRAY(KEYWORD on_null, [ANY values...]) -> STRING!", "`JSON_ARRAY(value, ... [ABSENT|NULL ON NULL])`.")
      .Binds(BindConstructor<1, 1>);
  registry.Add("$JSON_ARRAY(KEYWORD on_null, [STRING values...]) -> STRING!", "", Lift<BuildArray>);
  registry
      .Add("JSON(STRING text) -> STRING?", "JSON text that `JSON_OBJECT` and `JSON_ARRAY` take as it is.",
           NormalizeKernel)
      .Fails();
  registry.Add("JSON_QUOTE(STRING text) -> STRING", "To and from a JSON string. Text that is none stays as it is.",
               Lift<QuoteAsJson>);
  registry.Add("JSON_UNQUOTE(STRING text) -> STRING", "", UnquoteKernel);
}

}  // namespace weir
