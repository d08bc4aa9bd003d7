#include "formats/avro/read_plan.h"

#include <algorithm>

#include "formats/text/text_value.h"

namespace weir::avro {
namespace {

using Action = ReadStep::Action;

// The type of this kind that `declared` is or may be.
const Node* BranchOfKind(const Node* declared, Kind kind) {
  if (declared == nullptr || declared->kind == kind) return declared;
  if (declared->kind != Kind::kUnion) return nullptr;
  const auto branch = std::ranges::find(declared->children, kind, &Node::kind);
  return branch == declared->children.end() ? nullptr : *branch;
}

const RecordField* FieldNamed(const Node* record, std::string_view name) {
  if (record == nullptr) return nullptr;
  const auto field = std::ranges::find(record->fields, name, &RecordField::name);
  return field == record->fields.end() ? nullptr : &*field;
}

const RecordField* RenamedField(const Node& written, const std::string& name, const RecordField* declared) {
  const auto field = std::ranges::find_if(written.fields, [&](const RecordField& candidate) {
    return std::ranges::count(candidate.aliases, name) > 0 ||
           (declared != nullptr && std::ranges::count(declared->aliases, candidate.name) > 0);
  });
  return field == written.fields.end() ? nullptr : &*field;
}

// Without a logical type, numbers count as Flink writes them: days, and milliseconds.
void PlanInteger(const Node& from, const Type& type, ReadStep& step) {
  const bool is_plain = from.logical == Logical::kNone;
  if (type.is_integer() || (type.id() == TypeId::kDate && (is_plain || from.logical == Logical::kDate))) {
    step.action = Action::kInteger;
    step.most = MaxOfInteger(type.is_integer() ? type.id() : TypeId::kInt);
    step.least = ~step.most;
  } else if ((type.is_timestamp() && (is_plain || from.is_timestamp())) ||
             (type.id() == TypeId::kTime && (is_plain || from.logical == Logical::kTime))) {
    step.action = Action::kTime;
    step.scale = is_plain ? 3 : from.scale;
  } else if (type.is_numeric()) {
    step.action = Action::kNumber;
  }
}

void PlanString(const Node& from, const Type& type, bool in_default, ReadStep& step) {
  const bool is_decimal = from.logical == Logical::kDecimal;
  if (is_decimal ? type.is_numeric() : from.is_binary() && type.id() == TypeId::kDecimal) {
    step.action = Action::kNumber;
    step.scale = is_decimal ? from.scale : type.scale();
  } else if (type.is_binary() || (type.is_text() && !is_decimal)) {
    const Action stored = type.is_text() ? Action::kText : Action::kBytes;
    step.action = in_default ? Action::kConstant : stored;
  }
}

class ReadPlanner {
 public:
  bool is_too_large() const { return steps_ > kMostSteps; }

  ReadStep Plan(const Node& from, const Node* declared, ColumnFiller& to) {
    ReadStep step = {.action = Action::kMismatch, .from = &from, .to = &to};
    if (++steps_ > kMostSteps) return step;
    const Type& type = to.type();
    declared = from.kind == Kind::kUnion ? declared : BranchOfKind(declared, from.kind);
    switch (from.kind) {
      case Kind::kNull: step.action = Action::kSkip; break;
      case Kind::kBoolean: step.action = type.id() == TypeId::kBoolean ? Action::kBoolean : step.action; break;
      case Kind::kInt:
      case Kind::kLong: PlanInteger(from, type, step); break;
      case Kind::kFloat:
      case Kind::kDouble:
        if (type.is_numeric()) step.action = Action::kNumber;
        if (from.kind == Kind::kDouble && type.id() == TypeId::kDouble) step.action = Action::kDouble;
        break;
      case Kind::kEnum: step.action = type.is_text() ? Action::kSymbol : step.action; break;
      case Kind::kArray:
      case Kind::kMap: PlanList(declared, step); break;
      case Kind::kRecord: PlanRecord(declared, step); break;
      case Kind::kUnion:
        step.action = Action::kUnion;
        for (const Node* branch : from.children) step.parts.push_back(Plan(*branch, declared, to));
        break;
      default: PlanString(from, type, in_default_, step);
    }
    return step;
  }

 private:
  // Named types that are used again can make a plan far larger than its schema.
  static constexpr size_t kMostSteps = 200'000;

  void PlanList(const Node* declared, ReadStep& step) {
    const Type& type = step.to->type();
    const bool is_map = step.from->kind == Kind::kMap;
    if (is_map ? type.layout() != Layout::kList || type.id() == TypeId::kArray || !type.child(0).is_text()
               : type.id() != TypeId::kArray) {
      return;
    }
    static const Node key = {Kind::kString};
    step.action = Action::kList;
    if (is_map) step.parts.push_back(Plan(key, nullptr, step.to->child(0)));
    step.parts.push_back(Plan(*step.from->children[0], declared != nullptr ? declared->children[0] : nullptr,
                              step.to->child(is_map ? 1 : 0)));
  }

  void PlanRecord(const Node* declared, ReadStep& step) {
    const Node& written = *step.from;
    const Type& type = step.to->type();
    steps_ += written.fields.size();
    if (type.id() != TypeId::kRow || is_too_large()) return;
    step.action = Action::kRecord;
    for (const RecordField& field : written.fields) step.parts.push_back({.from = field.type, .name = field.name});
    for (size_t column = 0; column < type.fields().size(); ++column) {
      const std::string& name = type.fields()[column].name;
      const RecordField* own = FieldNamed(declared, name);
      const RecordField* field = FieldNamed(&written, name);
      if (field == nullptr) field = RenamedField(written, name, own);
      // A field fills one column, and that of its own name comes first.
      const size_t place = field == nullptr ? 0 : field - written.fields.data();
      if (field == nullptr || step.parts[place].to != nullptr || (field->name != name && type.FindField(field->name))) {
        PlanAbsent(name, own, step.to->child(column), step.parts);
        continue;
      }
      step.parts[place] = Plan(*field->type, own != nullptr ? own->type : nullptr, step.to->child(column));
      step.parts[place].name = field->name;
    }
  }

  void PlanAbsent(std::string_view name, const RecordField* declared, ColumnFiller& to, std::vector<ReadStep>& steps) {
    if (declared != nullptr && declared->default_value) {
      const bool was_in_default = std::exchange(in_default_, true);
      steps.push_back({.action = Action::kDefault,
                       .parts = {Plan(*declared->type, nullptr, to)},
                       .name = name,
                       .bytes = *declared->default_value});
      in_default_ = was_in_default;
    } else if (!to.type().nullable()) {
      steps.push_back({.action = Action::kMissing, .name = name});
    }
  }

  size_t steps_ = 0;
  bool in_default_ = false;
};

}  // namespace

StatusOr<ReadStep> PlanReading(const Node& written, const Node* declared, ColumnFiller& root) {
  ReadPlanner planner;
  ReadStep plan = planner.Plan(written, declared, root);
  if (planner.is_too_large()) return InvalidArgument("it has too many fields and branches");
  return plan;
}

}  // namespace weir::avro
