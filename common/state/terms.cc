#include "common/state/terms.h"

#include <algorithm>
#include <map>

#include "common/data/encoding.h"
#include "common/data/type_proto.h"
#include "common/data/wire.h"
#include "common/expr/expr.h"

namespace weir {
namespace {

// Null if the bytes are not one value of the type.
ColumnPtr LiteralValue(std::string_view bytes, const Type& type) {
  const StatusOr<Batch> batch = DecodeBatch(bytes, Type::Row({{"value", type}}));
  return batch.ok() && batch->size == 1 ? batch->columns[0] : nullptr;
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
    constexpr int kDeepest = 200;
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
      node.mutable_call()->set_function(term.text);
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

  const v1::Expression& expression() const { return expression_; }

 private:
  const Terms& row_;
  v1::Expression expression_;
  std::map<const Term*, uint32_t> written_;
};

}  // namespace

const Term* TermPool::Opaque(uint64_t meaning, const Type& type) {
  return &terms_.emplace_back(Term{.meaning = meaning, .type = type});
}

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
  return &terms_.emplace_back(Term{.meaning = Digest::Of("literal", encoded[0], type.WithNullable(true).ToString()),
                                   .type = type,
                                   .kind = Term::Kind::kLiteral,
                                   .text = std::move(bytes),
                                   .is_null = value->IsNull(0)});
}

const Term* TermPool::Call(const std::string& function, Terms arguments, const Type& type) {
  uint64_t meaning = Digest::Of(PlainName(function), MeaningOf(arguments));
  if (function.ends_with("CAST")) meaning = Digest::Of(meaning, type.WithNullable(true).ToString());
  if (const std::optional<std::string> field = function == "FIELD" ? NameOfField(arguments) : std::nullopt) {
    meaning = Digest::Of(function, arguments[0]->meaning, *field);
  }
  return &terms_.emplace_back(Term{meaning, type, Term::Kind::kCall, function, std::move(arguments)});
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
  return Call(node.call().function(), std::move(arguments), TypeOrNull(node.type()));
}

uint64_t MeaningOf(const Terms& terms) {
  Digest digest;
  for (const Term* term : terms) digest.Add(term->meaning);
  return digest.value();
}

std::optional<v1::Expression> Express(const Term& term, const Terms& row) {
  ExpressionWriter writer(row);
  if (!writer.Write(term, 0)) return std::nullopt;
  std::vector<Field> fields;
  fields.reserve(row.size());
  for (const Term* column : row) fields.push_back({"", column->type});
  const StatusOr<ExprPtr> bound = ExprFromProto(writer.expression(), Type::Row(std::move(fields)));
  if (!bound.ok() || !IsDeterministic(**bound) || CanFail(**bound)) return std::nullopt;
  return writer.expression();
}

Type TypeOrNull(const v1::Type& proto) { return TypeFromProto(proto).value_or(Type()); }

}  // namespace weir
