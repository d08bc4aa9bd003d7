#include "formats/json/json_inference.h"

#include <map>
#include <memory>

#include "common/data/json_scanner.h"
#include "formats/text/type_guess.h"

namespace weir {
namespace {

// All that was seen in one place of the records. Values of different forms are read as their JSON text.
class JsonShape {
 public:
  // Takes in the valid JSON value at `p`, and gives the place after it.
  const char* Add(const char* p, JsonScanner& scanner, int depth) {
    if (JsonScanner::IsNull(p)) return p + 4;
    Meet(*p == '{' ? Form::kObject : *p == '[' ? Form::kArray : Form::kScalar);
    if (form_ != Form::kScalar && depth >= kMaxTypeDepth / 2) form_ = Form::kMixed;
    if (form_ == Form::kMixed) return scanner.SkipValue(p);
    if (form_ == Form::kArray)
      return scanner.ForEach(p, [&](const char* at) { return Child("").Add(at, scanner, depth + 1); });
    std::string_view text;
    if (form_ == Form::kObject) {
      return scanner.ForEach(p, [&](const char* at) {
        at = scanner.Key(at, text);
        return children_.size() > kMostMembers ? scanner.SkipValue(at) : Child(text).Add(at, scanner, depth + 1);
      });
    }
    const char* after = *p == '"' ? scanner.String(p, text) : scanner.SkipValue(p);
    *p == '"' ? scalar_.AddQuoted(text) : scalar_.AddBare({p, after});
    return after;
  }

  [[nodiscard]] Type type() const {
    if (form_ == Form::kScalar) return scalar_.type();
    if (form_ == Form::kArray) return Type::Array(children_.empty() ? Type::String() : children_[0].second->type());
    if (form_ != Form::kObject || children_.empty()) return Type::String();
    // Such keys are data.
    if (children_.size() > kMostMembers) return Type::Map(Type::String(), Type::String());
    std::vector<Field> fields;
    fields.reserve(children_.size());
    for (const auto& [name, child] : children_) fields.push_back({name, child->type()});
    return Type::Row(std::move(fields));
  }

 private:
  static constexpr size_t kMostMembers = 1000;
  enum class Form : uint8_t { kUnknown, kScalar, kArray, kObject, kMixed };

  void Meet(Form form) { form_ = form_ == Form::kUnknown || form_ == form ? form : Form::kMixed; }

  JsonShape& Child(std::string_view name) {
    if (const auto known = by_name_.find(name); known != by_name_.end()) return *known->second;
    JsonShape& child = *children_.emplace_back(name, std::make_unique<JsonShape>()).second;
    by_name_.emplace(name, &child);
    return child;
  }

  Form form_ = Form::kUnknown;
  TypeGuess scalar_;
  std::vector<std::pair<std::string, std::unique_ptr<JsonShape>>> children_;
  std::map<std::string, JsonShape*, std::less<>> by_name_;
};

}  // namespace

StatusOr<Type> InferJsonRowType(std::span<const DecodeInput> samples) {
  JsonShape record;
  JsonScanner scanner(JsonSyntax::kFile);
  for (const DecodeInput& sample : samples) {
    // What is not a record is for the reader to complain of.
    for (const char* p = std::find(sample.next, sample.end, '{'); p != sample.end; p = std::find(p, sample.end, '{')) {
      if (scanner.SkipValue(p) != nullptr) {
        p = record.Add(p, scanner, 0);
      } else {
        p = std::find(std::min(scanner.fault().reach, sample.end), sample.end, '\n');
      }
    }
  }
  Type type = record.type();
  if (type.id() != TypeId::kRow)
    return InvalidArgument("it holds no JSON objects with a fixed set of members; declare the columns");
  return type;
}

}  // namespace weir
