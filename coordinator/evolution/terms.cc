#include "coordinator/evolution/terms.h"

#include <algorithm>

#include "common/checkpoint/stored_types.h"
#include "common/data/encoding.h"
#include "common/data/type_proto.h"
#include "common/data/wire.h"
#include "common/expr/evaluator.h"
#include "coordinator/evolution/hindsight.h"
#include "coordinator/evolution/zone_dependence.h"

namespace weir {
namespace {

constexpr int kDeepest = 200;

// The same for the types between which a value keeps its encoding, and so gives the same results.
uint64_t FamilyOf(const Type& type) {
  if (type.is_integer()) return Digest::Of("integer");
  return type.is_text() ? Digest::Of("text") : Digest::Of(static_cast<uint64_t>(type.id()), type.scale());
}

// Whether the call gives its first argument as it is.
bool ChangesNoValue(std::string_view function, const Terms& arguments, const Type& type) {
  if (arguments.empty()) return false;
  return function == "$NOT_NULL" || function == "$UNLESS" || function == "$FITS" ||
         (function.ends_with("CAST") && !type.is_nested() && KeepsEncoding(arguments[0]->type, type));
}

// The name of the field that FIELD(row, index) takes. Its index changes when the query reads other fields.
std::optional<std::string> NameOfField(const Terms& arguments) {
  if (arguments.size() != 2 || !arguments[1]->type.is_integer()) return std::nullopt;
  const ColumnPtr index = LiteralValue(arguments[1]->text, arguments[1]->type);
  const std::span<const Field> fields = arguments[0]->type.fields();
  if (!index || static_cast<uint64_t>(index->at<int64_t>(0)) >= fields.size()) return std::nullopt;
  return fields[index->at<int64_t>(0)].name;
}

class ExpressionWriter {
 public:
  explicit ExpressionWriter(const Terms& row) : row_(row) {}

  // Gives the number of the term's node.
  std::optional<uint32_t> Write(const Term& term, int depth) {
    if (const auto found = written_.find(&term); found != written_.end()) return found->second;
    v1::Expression::Node node;
    TypeToProto(term.type, node.mutable_type());
    const auto column = std::ranges::find_if(
        row_, [&](const Term* stored) { return stored->meaning == term.meaning && stored->type == term.type; });
    if (term.kind == Term::Kind::kLiteral) {
      node.set_literal(term.text);
    } else if (column != row_.end()) {
      node.set_column(column - row_.begin());
    } else if (term.kind == Term::Kind::kCall && depth < kDeepest) {
      if (term.user) {
        *node.mutable_call()->mutable_user() = *term.user;
      } else {
        node.mutable_call()->set_function(term.text);
      }
      for (const Term* argument : term.arguments) {
        const std::optional<uint32_t> index = Write(*argument, depth + 1);
        if (!index) return std::nullopt;
        node.mutable_call()->add_arguments(*index);
      }
    } else {
      return std::nullopt;
    }
    *expression_.add_nodes() = std::move(node);
    return written_[&term] = expression_.nodes_size() - 1;
  }

  // Null if it is malformed.
  ExprPtr Bind() const {
    std::vector<Field> fields;
    fields.reserve(row_.size());
    for (const Term* column : row_) fields.push_back({"", column->type});
    return ExprFromProto(expression_, Type::Row(std::move(fields))).value_or(nullptr);
  }

  const v1::Expression& expression() const { return expression_; }

 private:
  const Terms& row_;
  v1::Expression expression_;
  std::map<const Term*, uint32_t> written_;
};

}  // namespace

void Term::SetEarlierType(const Type& row, std::string_view name) {
  const std::optional<size_t> field = row.FindField(name);
  if (field) earlier_type = row.child(*field);
  is_new = !field;
}

const Term* TermPool::Opaque(uint64_t meaning, const Type& type) { return Add({.meaning = meaning, .type = type}); }

const Term* TermPool::Literal(const ColumnPtr& value) {
  std::string bytes;
  EncodeBatch({.size = 1, .columns = {value}}, bytes);
  return Literal(std::move(bytes), value->type().WithNullable(true));
}

const Term* TermPool::Literal(std::string bytes, const Type& type) {
  const ColumnPtr value = LiteralValue(bytes, type);
  if (!value) return Unknown();
  ByteRows encoded;
  EncodeRows({&value, 1}, 1, encoded);
  const uint64_t kind = type.is_nested() ? Digest::Of(type.WithNullable(true).ToString()) : FamilyOf(type);
  return Add({.meaning = Digest::Of("literal", encoded[0], kind),
              .type = type,
              .kind = Term::Kind::kLiteral,
              .text = std::move(bytes),
              .is_null = value->IsNull(0)});
}

const Term* TermPool::Call(const std::string& function, Terms arguments, const Type& type) {
  Term call = {.type = type,
               .kind = Term::Kind::kCall,
               .text = function,
               .is_outdated = std::ranges::any_of(arguments, &Term::is_outdated)};
  if (const std::optional<std::string> field = function == "FIELD" ? NameOfField(arguments) : std::nullopt) {
    call.meaning = Digest::Of(function, arguments[0]->meaning, *field);
    if (const std::optional<Type>& row = arguments[0]->earlier_type) call.SetEarlierType(*row, *field);
  } else if (ChangesNoValue(function, arguments, type)) {
    call.meaning = arguments[0]->meaning;
  } else if (function == "$GUARDED" && arguments.size() > 1) {
    // The guard only keeps it from failing for rows that are not used.
    call.meaning = arguments[1]->meaning;
  } else {
    Digest digest;
    // The two differ only for a row that would have failed the job.
    digest.Add(Digest::Of(function == "TRY_CAST" ? "CAST" : std::string_view(function), FamilyOf(type)));
    for (const Term* argument : arguments) digest.Add(Digest::Of(argument->meaning, FamilyOf(argument->type)));
    if (function.ends_with("CAST")) digest.Add(type.WithNullable(true).ToString());
    if (DependsOnZone(function, arguments, type)) digest.Add(zone_);
    call.meaning = digest.value();
  }
  call.arguments = std::move(arguments);
  if (const Term* before = hindsight_ != nullptr ? hindsight_->Unmended(call, can_be_retracted_, *this) : nullptr)
    call.meaning = before->meaning;
  return Add(std::move(call));
}

// Its code counts, as another build of a library may compute other values.
const Term* TermPool::UserCall(const v1::UserFunction& function, Terms arguments, const Type& type) {
  Term call = *Call("", std::move(arguments), type);
  call.meaning = Digest::Of(call.meaning, function.SerializeAsString());
  call.user = function;
  return Add(std::move(call));
}

const Term* TermPool::Outdated(const Term* term) {
  Term outdated = *term;
  outdated.is_outdated = true;
  return Add(std::move(outdated));
}

const Term* TermPool::ForEarlierRows(const Term* term) {
  Replacements done;
  return ForEarlierRows(term, 0, done);
}

const Term* TermPool::ForEarlierRows(const Term* term, int depth, Replacements& done) {
  if (term->is_new) return Null(term->type.WithNullable(true));
  if (term->kind != Term::Kind::kCall || depth >= kDeepest) return term;
  if (const auto found = done.find(term); found != done.end()) return found->second;
  Terms arguments;
  for (const Term* argument : term->arguments) arguments.push_back(ForEarlierRows(argument, depth + 1, done));
  if (arguments == term->arguments) return done[term] = term;
  const Term* call = term->user ? UserCall(*term->user, std::move(arguments), term->type)
                                : Call(term->text, std::move(arguments), term->type);
  const Terms no_columns;
  ExpressionWriter writer(no_columns);
  const ExprPtr bound = !call->is_outdated && writer.Write(*call, 0) ? writer.Bind() : nullptr;
  const ExprPtr value = bound ? FoldConstants(bound, {}) : nullptr;
  return done[term] = value && value->kind == Expr::Kind::kLiteral ? Literal(value->literal) : call;
}

const Term* TermPool::At(const Terms& row, uint32_t column) { return column < row.size() ? row[column] : Unknown(); }

const Term* TermPool::Of(const v1::Expression& expression, const Terms& row) {
  Terms nodes;
  for (const v1::Expression::Node& node : expression.nodes()) nodes.push_back(Of(node, nodes, row));
  return nodes.empty() ? Opaque(Digest::Of("absent"), Type()) : nodes.back();
}

const Term* TermPool::Of(const v1::Expression::Node& node, const Terms& earlier, const Terms& row) {
  if (node.has_column()) return At(row, node.column());
  if (!node.has_call()) return Literal(node.literal(), TypeOrNull(node.type()));
  Terms arguments;
  for (const uint32_t index : node.call().arguments()) arguments.push_back(At(earlier, index));
  if (node.call().has_user()) return UserCall(node.call().user(), std::move(arguments), TypeOrNull(node.type()));
  return Call(node.call().function(), std::move(arguments), TypeOrNull(node.type()));
}

uint64_t MeaningOf(const Terms& terms) {
  Digest digest;
  for (const Term* term : terms) digest.Add(term->meaning);
  return digest.value();
}

std::set<uint64_t> ConjunctsOf(const Term& condition) {
  std::set<uint64_t> conjuncts;
  std::set<const Term*> seen;
  for (Terms open = {&condition}; !open.empty();) {
    const Term* term = open.back();
    open.pop_back();
    if (term->kind != Term::Kind::kCall || (term->text != "AND" && term->text != "IS TRUE")) {
      conjuncts.insert(term->meaning);
    } else if (seen.insert(term).second) {
      open.insert(open.end(), term->arguments.begin(), term->arguments.end());
    }
  }
  return conjuncts;
}

std::optional<v1::Expression> Express(const Term& term, const Terms& row) {
  ExpressionWriter writer(row);
  if (!writer.Write(term, 0)) return std::nullopt;
  const ExprPtr bound = writer.Bind();
  if (!bound || !IsDeterministic(*bound) || CanFail(*bound)) return std::nullopt;
  return writer.expression();
}

ColumnPtr LiteralValue(std::string_view bytes, const Type& type) {
  const StatusOr<Batch> batch = DecodeBatch(bytes, Type::Row({{"value", type}}));
  return batch.ok() && batch->size == 1 ? batch->columns[0] : nullptr;
}

Type TypeOrNull(const v1::Type& proto) { return TypeFromProto(proto).value_or(Type()); }

}  // namespace weir
