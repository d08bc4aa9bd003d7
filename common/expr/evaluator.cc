// The expressions become one graph of nodes, in which equal parts are one node. A node computes its
// column when first asked. Conditional calls ask for their later arguments with a mask of rows to skip,
// and a node remembers the rows that it skipped, so no row of a node is ever computed twice.
#include "common/expr/evaluator.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>

#include "common/base/cancel.h"
#include "common/base/sift.h"
#include "common/data/buffer_allowance.h"
#include "common/expr/kernel.h"
#include "common/expr/registry.h"
#include "common/plugin/user_function.h"

namespace weir {
namespace {

enum class Form : uint8_t { kColumn, kLiteral, kKernel, kAnd, kOr, kCase, kCoalesce };

struct Node {
  ExprPtr expr;
  Form form = Form::kKernel;
  std::vector<Node*> arguments;
  KernelPtr kernel;
  // It and all below it are cheap, so it never skips rows.
  bool eager = true;
  // A column, or a field of one: sharing it costs nothing.
  bool is_input = false;
  // A projection reads it, directly or not.
  bool projected = false;

  // For this batch, but a literal keeps its column for the next.
  ColumnPtr value;
  // The rows of `value` that were skipped, or nothing if none were.
  RowMask missing;
  // `value` still has the rows that the filter dropped.
  bool unfiltered = false;

  // Memory that is kept between batches.
  std::vector<ColumnPtr> values;
  RowMask skip;
  RowMask decided;
  std::vector<uint32_t> choices;
};

Form FormOf(const Expr& expr) {
  if (expr.kind == Expr::Kind::kColumn) return Form::kColumn;
  if (expr.kind == Expr::Kind::kLiteral) return Form::kLiteral;
  if (expr.function == "AND") return Form::kAnd;
  if (expr.function == "OR") return Form::kOr;
  if (expr.function == "CASE" || expr.function == "$GUARDED") return Form::kCase;
  return expr.function == "COALESCE" ? Form::kCoalesce : Form::kKernel;
}

bool AllSet(const uint8_t* flags, size_t size) { return flags != nullptr && std::memchr(flags, 0, size) == nullptr; }

class GraphEvaluator final : public Evaluator {
 public:
  GraphEvaluator(const ExprPtr& filter, std::span<const ExprPtr> projections, const EvalContext& context) {
    Interned interned;
    for (const ExprPtr& projection : projections) projections_.push_back(Intern(projection, context, interned));
    if (filter != nullptr) filter_ = Intern(filter, context, interned);

    for (Node* node : projections_) node->projected = true;
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      for (Node* argument : node->arguments) argument->projected |= node->projected && !node->is_input;
    }
  }

  using Evaluator::Evaluate;

  StatusOr<Batch> Evaluate(const Batch& input, OnFailure on_failure) override {
    size_t done = 0;
    StatusOr<Batch> first = NextPart(input, done, on_failure);
    if (!first.ok() || done == input.size) return first;
    BatchBuilder whole(OutputType());
    whole.AppendBatch(*first);
    while (done < input.size) {
      WEIR_RETURN_IF_ERROR(CheckCancelled());
      WEIR_ASSIGN_OR_RETURN(const Batch part, NextPart(input, done, on_failure));
      whole.AppendBatch(part);
    }
    return whole.Finish();
  }

  Status EvaluateInParts(const Batch& input, absl::FunctionRef<Status(const Batch&)> emit,
                         OnFailure on_failure) override {
    for (size_t done = 0; done < input.size;) {
      WEIR_ASSIGN_OR_RETURN(const Batch part, NextPart(input, done, on_failure));
      WEIR_RETURN_IF_ERROR(emit(part));
    }
    return OkStatus();
  }

 private:
  // For all the columns of one part, those in between included.
  static constexpr size_t kPartBytes = 4 * kBatchBytes;

  struct Interned {
    absl::flat_hash_map<const Expr*, Node*> by_address;
    std::multimap<uint64_t, Node*> by_hash;
  };

  Node* Intern(const ExprPtr& expr, const EvalContext& context, Interned& interned) {
    if (const auto found = interned.by_address.find(expr.get()); found != interned.by_address.end()) {
      return found->second;
    }
    std::vector<Node*> arguments;
    arguments.reserve(expr->arguments.size());
    for (const ExprPtr& argument : expr->arguments) arguments.push_back(Intern(argument, context, interned));
    return interned.by_address[expr.get()] = FindOrAdd(expr, std::move(arguments), context, interned.by_hash);
  }

  Node* FindOrAdd(const ExprPtr& expr, std::vector<Node*> arguments, const EvalContext& context,
                  std::multimap<uint64_t, Node*>& by_hash) {
    for (auto [it, end] = by_hash.equal_range(expr->hash); it != end; ++it) {
      const Expr& other = *it->second->expr;
      const bool same_callee = other.overload == expr->overload && SameFunction(other.user.get(), expr->user.get());
      const bool same = arguments.empty()
                            ? SameExpr(other, *expr)
                            : same_callee && it->second->arguments == arguments && other.type == expr->type;
      if (same) return it->second;
    }
    Node& node = nodes_.emplace_back(Node{.expr = expr, .form = FormOf(*expr), .arguments = std::move(arguments)});
    if (node.form == Form::kKernel) node.kernel = expr->overload->make_kernel(*expr, context);
    node.eager =
        (node.kernel == nullptr || node.kernel->is_cheap()) && std::ranges::all_of(node.arguments, &Node::eager);
    node.is_input = node.form == Form::kColumn || (expr->IsCall("FIELD") && node.arguments[0]->is_input);
    if (expr->deterministic) by_hash.emplace(expr->hash, &node);
    return &node;
  }

  // Evaluates some rows from `done` on, and moves that past them. What a function makes cannot be known before, so a
  // part that takes too much is given up and tried with fewer rows.
  StatusOr<Batch> NextPart(const Batch& input, size_t& done, OnFailure on_failure) {
    if (input.size == 0) return EvaluateAll(input);
    while (true) {
      const size_t count = input.RowsOfPart(done, part_rows_);
      const Batch slice = count == input.size ? Batch() : input.Slice(done, count);
      std::vector<RowFailure> failures;
      StatusOr<Batch> output = Batch();
      try {
        const BufferAllowance allowance(count > input.RowsOfPart(done, 1) ? kPartBytes : SIZE_MAX);
        output = EvaluateAll(count == input.size ? input : slice);
        if (absl::IsInvalidArgument(output.status())) [[unlikely]]
          output = WithoutFailingRows(input, done, count, failures);
        if (count + 1 >= part_rows_ && allowance.spent() < kPartBytes / 4) part_rows_ *= 2;
      } catch (const BufferAllowance::Exceeded&) {
        ForgetValues();
        part_rows_ = std::max<size_t>(count / 4, 1);
        continue;
      }
      for (const RowFailure& failure : failures) WEIR_RETURN_IF_ERROR(on_failure(failure));
      done += count;
      return output;
    }
  }

  // The result is one batch, so that the halves of an update stay together.
  [[gnu::cold]] StatusOr<Batch> WithoutFailingRows(const Batch& input, size_t first, size_t count,
                                                   std::vector<RowFailure>& failures) {
    BatchBuilder passed(OutputType());
    WEIR_RETURN_IF_ERROR(Sift(
        count,
        [&](size_t from, size_t size) {
          WEIR_ASSIGN_OR_RETURN(const Batch rows, EvaluateAll(input.Slice(first + from, size)));
          passed.AppendBatch(rows);
          return OkStatus();
        },
        [](const Status& error) { return absl::IsInvalidArgument(error); },
        [&](size_t row, const Status& error) {
          failures.push_back({static_cast<uint32_t>(first + row), culprit_, error});
          return OkStatus();
        }));
    return passed.Finish();
  }

  Type OutputType() const {
    std::vector<Field> fields;
    fields.reserve(projections_.size());
    for (const Node* node : projections_) fields.push_back({"", node->expr->type});
    return Type::Row(std::move(fields));
  }

  StatusOr<Batch> EvaluateAll(const Batch& input) {
    input_ = &input;
    size_ = input.size;
    Batch output;
    Status status = Fill(output);
    ForgetValues();
    if (!status.ok()) return status;
    return output;
  }

  void ForgetValues() {
    for (Node& node : nodes_) {
      if (node.form != Form::kLiteral) node.value = nullptr;
      node.values.clear();
      node.unfiltered = false;
    }
  }

  Status Fill(Batch& output) {
    if (filter_ != nullptr && size_ > 0) WEIR_RETURN_IF_ERROR(ApplyFilter());
    output.size = size_;
    if (size_ == input_->size) {
      output.changes = input_->changes;
    } else if (!input_->changes.empty()) {
      for (const uint32_t row : kept_) output.changes.push_back(input_->changes[row]);
    }
    output.columns.reserve(projections_.size());
    for (Node* node : projections_) {
      if (size_ == 0) {
        output.columns.push_back(Column::Make(node->expr->type));
        continue;
      }
      WEIR_RETURN_IF_ERROR(Need(*node, nullptr));
      output.columns.push_back(FirstRows(node->value, size_));
    }
    return OkStatus();
  }

  // Nothing is gathered yet: see DropFilteredRows.
  Status ApplyFilter() {
    WEIR_RETURN_IF_ERROR(Need(*filter_, nullptr));
    TrueRows(*FirstRows(filter_->value, size_), kept_);
    if (kept_.size() == size_) return OkStatus();
    for (Node& node : nodes_) {
      if (node.is_input && node.projected) WEIR_RETURN_IF_ERROR(Need(node, nullptr));
    }
    for (Node& node : nodes_) node.unfiltered = node.value != nullptr && node.form != Form::kLiteral;
    size_ = kept_.size();
    return OkStatus();
  }

  void DropFilteredRows(Node& node) const {
    node.unfiltered = false;
    node.value = node.value->Take(kept_);
    if (node.missing.empty()) return;
    for (size_t row = 0; row < size_; ++row) node.missing[row] = node.missing[kept_[row]];
    node.missing.resize(size_);
  }

  // Sees to it that `node.value` is right for all the rows that are not skipped.
  Status Need(Node& node, const uint8_t* skip) {
    if (node.form == Form::kLiteral) {
      if (node.value == nullptr || node.value->size() < size_) Repeat(node);
      return OkStatus();
    }
    if (node.unfiltered) DropFilteredRows(node);
    if (node.value != nullptr) return node.missing.empty() ? OkStatus() : Complete(node, skip);

    if (node.eager) skip = nullptr;
    node.missing.assign(skip, skip == nullptr ? nullptr : skip + size_);
    if (!AllSet(skip, size_)) return Compute(node, skip);
    node.value = Column::MakeNulls(node.expr->type, size_);
    return OkStatus();
  }

  void Repeat(Node& literal) const { literal.value = literal.expr->literal->Take(std::vector<uint32_t>(size_, 0)); }

  // Computes the rows that were skipped before but are wanted now.
  Status Complete(Node& node, const uint8_t* skip) {
    const size_t size = size_;
    RowMask others(size);
    uint8_t* missing = node.missing.data();
    for (size_t row = 0; row < size; ++row) others[row] = missing[row] ^ 1;
    AddFlags(skip, others.data(), size);
    if (AllSet(others.data(), size)) return OkStatus();

    const ColumnPtr earlier = node.value;
    WEIR_RETURN_IF_ERROR(Compute(node, others.data()));
    node.choices.assign(others.begin(), others.end());
    node.value = ChooseRows(node.expr->type, std::array{node.value, earlier}, node.choices);
    for (size_t row = 0; row < size; ++row) missing[row] &= others[row];
    return OkStatus();
  }

  Status Compute(Node& node, const uint8_t* skip) {
    node.values.clear();
    switch (node.form) {
      case Form::kColumn: node.value = input_->columns[node.expr->column]; break;
      case Form::kLiteral: break;
      case Form::kKernel: return RunKernel(node, skip);
      case Form::kAnd: return Connect(node, skip, false);
      case Form::kOr: return Connect(node, skip, true);
      case Form::kCase: return ChooseBranch(node, skip);
      case Form::kCoalesce: return Coalesce(node, skip);
    }
    return OkStatus();
  }

  Status RunKernel(Node& node, const uint8_t* skip) {
    const std::span arguments(node.arguments.data(),
                              std::min(node.arguments.size(), node.expr->overload->constants_from));
    for (Node* argument : arguments) WEIR_RETURN_IF_ERROR(Need(*argument, skip));
    for (const Node* argument : arguments) node.values.push_back(argument->value);
    culprit_ = node.expr.get();
    WEIR_ASSIGN_OR_RETURN(ColumnPtr value, node.kernel->Run({node.values, size_, skip}));
    node.value = FirstRows(std::move(value), size_);
    return OkStatus();
  }

  // A skipped row needs no further argument, so it counts as decided from the start.
  uint8_t* StartDeciding(Node& node, const uint8_t* skip) const {
    node.decided.assign(size_, 0);
    AddFlags(skip, node.decided.data(), size_);
    return node.decided.data();
  }

  // AND and OR: an argument with the `decisive` value decides the row.
  Status Connect(Node& node, const uint8_t* skip, bool decisive) {
    const size_t size = size_;
    const uint8_t flip = decisive ? 0 : 1;
    uint8_t* decided = StartDeciding(node, skip);
    const MutableColumnPtr result = Column::Make(node.expr->type, size);
    for (Node* argument : node.arguments) {
      WEIR_RETURN_IF_ERROR(Need(*argument, argument == node.arguments[0] ? skip : decided));
      const auto* values = argument->value->values<uint8_t>();
      if (const uint8_t* nulls = NullFlags(*argument->value)) {
        for (size_t row = 0; row < size; ++row) decided[row] |= (values[row] ^ flip) & (nulls[row] ^ 1);
        AddFlags(nulls, MutableNullFlags(*result), size);
      } else {
        for (size_t row = 0; row < size; ++row) decided[row] |= values[row] ^ flip;
      }
    }
    auto* values = result->mutable_values<uint8_t>();
    for (size_t row = 0; row < size; ++row) values[row] = decided[row] ^ flip;
    if (result->nulls() != nullptr) {
      uint8_t* nulls = MutableNullFlags(*result);
      for (size_t row = 0; row < size; ++row) nulls[row] &= decided[row] ^ 1;
    }
    node.value = result;
    return OkStatus();
  }

  // Gives `value` to the undecided rows that `node.skip` lacks, and moves the other undecided rows on.
  void TakeBranch(Node& node, ColumnPtr value) const {
    const size_t size = size_;
    const uint8_t* passed_over = node.skip.data();
    uint8_t* decided = node.decided.data();
    uint32_t* choices = node.choices.data();
    for (size_t row = 0; row < size; ++row) {
      decided[row] |= passed_over[row] ^ 1;
      choices[row] += decided[row] ^ 1;
    }
    node.values.push_back(std::move(value));
  }

  Status TakeLastBranch(Node& node) {
    WEIR_RETURN_IF_ERROR(Need(*node.arguments.back(), node.decided.data()));
    node.values.push_back(node.arguments.back()->value);
    node.value = ChooseRows(node.expr->type, node.values, node.choices);
    return OkStatus();
  }

  Status ChooseBranch(Node& node, const uint8_t* skip) {
    const size_t size = size_;
    const uint8_t* decided = StartDeciding(node, skip);
    node.choices.assign(size, 0);
    node.skip.resize(size);
    uint8_t* passed_over = node.skip.data();
    for (size_t i = 0; i + 1 < node.arguments.size(); i += 2) {
      Node& condition = *node.arguments[i];
      WEIR_RETURN_IF_ERROR(Need(condition, i == 0 ? skip : decided));
      const auto* holds = condition.value->values<uint8_t>();
      for (size_t row = 0; row < size; ++row) passed_over[row] = decided[row] | (holds[row] ^ 1);
      AddFlags(NullFlags(*condition.value), passed_over, size);
      WEIR_RETURN_IF_ERROR(Need(*node.arguments[i + 1], passed_over));
      TakeBranch(node, node.arguments[i + 1]->value);
    }
    return TakeLastBranch(node);
  }

  Status Coalesce(Node& node, const uint8_t* skip) {
    const uint8_t* decided = StartDeciding(node, skip);
    node.choices.assign(size_, 0);
    for (size_t i = 0; i + 1 < node.arguments.size(); ++i) {
      Node& candidate = *node.arguments[i];
      WEIR_RETURN_IF_ERROR(Need(candidate, i == 0 ? skip : decided));
      const uint8_t* nulls = NullFlags(*candidate.value);
      if (i == 0 && nulls == nullptr) {
        node.value = FirstRows(candidate.value, size_);
        return OkStatus();
      }
      node.skip.assign(size_, 0);
      AddFlags(nulls, node.skip.data(), size_);
      TakeBranch(node, candidate.value);
    }
    return TakeLastBranch(node);
  }

  // Arguments come before their calls.
  std::deque<Node> nodes_;
  Node* filter_ = nullptr;
  std::vector<Node*> projections_;

  size_t part_rows_ = UINT32_MAX;
  const Batch* input_ = nullptr;
  // The call whose kernel ran last.
  const Expr* culprit_ = nullptr;
  // The rows of the input, and after the filter those of `kept_`.
  size_t size_ = 0;
  std::vector<uint32_t> kept_;
};

class ConstantFolder {
 public:
  explicit ConstantFolder(const EvalContext& context) : context_(context) {}

  ExprPtr Fold(const ExprPtr& expr) {
    if (expr->kind != Expr::Kind::kCall) return expr;
    if (const auto found = folded_.find(expr.get()); found != folded_.end()) return found->second;
    std::vector<ExprPtr> arguments;
    arguments.reserve(expr->arguments.size());
    for (const ExprPtr& argument : expr->arguments) arguments.push_back(Fold(argument));
    return folded_[expr.get()] =
               FoldCall(arguments == expr->arguments ? expr : WithArguments(*expr, std::move(arguments)));
  }

 private:
  // A longer value is cheaper to compute where it is used than to ship with the plan.
  static constexpr uint32_t kMostBytes = 1 << 20;

  [[gnu::noinline]] ExprPtr FoldCall(const ExprPtr& call) const {
    const auto is_literal = [](const ExprPtr& argument) { return argument->kind == Expr::Kind::kLiteral; };
    if (!call->deterministic || !std::ranges::all_of(call->arguments, is_literal)) return call;
    const StatusOr<Batch> value = GraphEvaluator(nullptr, {&call, 1}, context_).Evaluate({.size = 1});
    if (!value.ok()) return call;
    uint32_t bytes = 0;
    value->column(0).AddRowSizes({&bytes, 1});
    if (bytes > kMostBytes) return call;
    // A copy, as the column may hold on to much more than its value.
    const MutableColumnPtr copy = Column::Make(call->type);
    copy->AppendRow(value->column(0), 0);
    return MakeLiteral(copy);
  }

  const EvalContext& context_;
  absl::flat_hash_map<const Expr*, ExprPtr> folded_;
};

}  // namespace

StatusOr<std::unique_ptr<Evaluator>> Evaluator::Compile(const ExprPtr& filter, std::span<const ExprPtr> projections,
                                                        const EvalContext& context) {
  if (filter != nullptr && filter->type.layout() != Layout::kBool) {
    return InvalidArgument("a filter must be a BOOLEAN, not {}", filter->type.ToString());
  }
  ConstantFolder folder(context);
  std::vector<ExprPtr> folded;
  folded.reserve(projections.size());
  for (const ExprPtr& projection : projections) folded.push_back(folder.Fold(projection));
  return std::make_unique<GraphEvaluator>(filter == nullptr ? nullptr : folder.Fold(filter), folded, context);
}

ExprPtr FoldConstants(const ExprPtr& expr, const EvalContext& context) { return ConstantFolder(context).Fold(expr); }

}  // namespace weir
