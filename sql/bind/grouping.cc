#include "sql/bind/grouping.h"

#include <algorithm>
#include <string_view>

#include "common/base/strings.h"
#include "sql/bind/windows.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

using ast::Term;

bool SameExprs(const Exprs& a, const Exprs& b) {
  return std::ranges::equal(a, b, [](const ExprPtr& x, const ExprPtr& y) { return SameExpr(*x, *y); });
}

bool SameAggregate(const BoundAggregate& a, const BoundAggregate& b) {
  return a.function == b.function && a.user == b.user && a.distinct == b.distinct &&
         SameExprs(a.arguments, b.arguments) &&
         (a.filter && b.filter ? SameExpr(*a.filter, *b.filter) : a.filter == b.filter);
}

Status CheckSetCount(size_t count, const Span& span) {
  if (count <= kMaxGroupingSets) return OkStatus();
  return SqlError(span, fmt::format("GROUP BY has more than {} grouping sets", kMaxGroupingSets));
}

// Each union of a set of `a` and a set of `b`.
template <typename Sets>
StatusOr<Sets> CrossSets(const Sets& a, const Sets& b, const Span& span) {
  WEIR_RETURN_IF_ERROR(CheckSetCount(a.size() * b.size(), span));
  Sets crossed;
  for (const auto& first : a) {
    for (const auto& second : b) crossed.emplace_back(first).insert(second.begin(), second.end());
  }
  return crossed;
}

}  // namespace

Status Grouping::BindKeys(std::span<const ast::GroupItem> items, const KeyBinder& bind_key) {
  for (const ast::GroupItem& item : items) {
    if (item.terms.size() == 1 && item.terms[0]->kind == Term::Kind::kCall &&
        IsWindowFunction(item.terms[0]->function)) {
      WEIR_RETURN_IF_ERROR(BindGroupWindow(*item.terms[0]));
      continue;
    }
    WEIR_ASSIGN_OR_RETURN(const KeySets sets, BindItem(item, bind_key));
    WEIR_ASSIGN_OR_RETURN(sets_, CrossSets(sets_, sets, item.span));
  }
  if (sets_.size() > 1) set_number_ = context_.columns.Add("grouping_set", Type::Int().WithNullable(false));
  return OkStatus();
}

StatusOr<Grouping::KeySets> Grouping::BindItem(const ast::GroupItem& item, const KeyBinder& bind_key) {
  using Kind = ast::GroupItem::Kind;
  // Each part adds at least one set.
  WEIR_RETURN_IF_ERROR(CheckSetCount(item.items.size(), item.span));
  WEIR_ASSIGN_OR_RETURN(const KeySet own, BindTerms(item.terms, bind_key));
  KeySets sets = item.kind == Kind::kSets ? KeySets() : KeySets{own};
  for (const ast::GroupItem& part : item.items) {
    WEIR_ASSIGN_OR_RETURN(KeySets parts, BindItem(part, bind_key));
    if (item.kind == Kind::kCube) {
      parts.emplace_back();
      WEIR_ASSIGN_OR_RETURN(sets, CrossSets(sets, parts, item.span));
      continue;
    }
    if (item.kind == Kind::kRollup) {
      WEIR_ASSIGN_OR_RETURN(parts, CrossSets(KeySets{sets.back()}, parts, item.span));
    }
    Append(sets, parts);
    WEIR_RETURN_IF_ERROR(CheckSetCount(sets.size(), item.span));
  }
  return sets;
}

StatusOr<Grouping::KeySet> Grouping::BindTerms(std::span<const ast::TermPtr> terms, const KeyBinder& bind_key) {
  KeySet set;
  for (const ast::TermPtr& term : terms) {
    WEIR_ASSIGN_OR_RETURN(const ExprPtr key, bind_key(*term));
    const std::optional<size_t> known = FindKey(*key);
    set.insert(known.value_or(keys_.size()));
    if (!known) keys_.push_back(key);
  }
  return set;
}

std::optional<size_t> Grouping::FindKey(const Expr& expr) const {
  const auto found = std::ranges::find_if(keys_, [&](const ExprPtr& key) { return SameExpr(*key, expr); });
  return found == keys_.end() ? std::nullopt : std::optional<size_t>(found - keys_.begin());
}

Status Grouping::BindGroupWindow(const Term& call) {
  if (window_) return SqlError(call.span, "GROUP BY takes one window at most");
  WEIR_ASSIGN_OR_RETURN(Exprs arguments, terms_.BindAll(call.arguments));
  if (arguments.empty()) return SqlError(call.span, call.function + " needs a time column and an INTERVAL");
  std::vector<ast::WindowFunction::Argument> intervals;
  for (size_t i = 1; i < call.arguments.size(); ++i) intervals.push_back({.value = call.arguments[i]});
  WEIR_ASSIGN_OR_RETURN(const Window window, BindWindow({call.function, call.span}, arguments[0],
                                                        call.arguments[0]->span, intervals, context_));
  window_ = {call.function, std::move(arguments), window, call.arguments[0]->span};
  return OkStatus();
}

StatusOr<ExprPtr> Grouping::Bind(const Term& term) {
  if (term.kind != Term::Kind::kCall || term.over) return nullptr;
  if (term.function == "GROUPING" || term.function == "GROUPING_ID" || term.function == "GROUP_ID")
    return BindGroupingMask(term);
  if (window_ && term.function.starts_with(window_->function + "_")) return BindWindowBound(term);
  if (!terms_.IsAggregate(term)) return nullptr;
  WEIR_ASSIGN_OR_RETURN(BoundAggregate aggregate, terms_.BindAggregate(term));
  auto known =
      std::ranges::find_if(aggregates_, [&](const auto& other) { return SameAggregate(other.second, aggregate); });
  if (known == aggregates_.end()) {
    const ColumnId id =
        context_.columns.Add(fmt::format("{}${}", aggregate.LowerCaseName(), aggregates_.size()), aggregate.result);
    known = aggregates_.insert(known, {id, std::move(aggregate)});
  }
  return context_.columns.Ref(known->first);
}

StatusOr<ExprPtr> Grouping::BindWindowBound(const Term& call) {
  WEIR_ASSIGN_OR_RETURN(const Exprs arguments, terms_.BindAll(call.arguments));
  if (!SameExprs(arguments, window_->arguments)) return nullptr;
  const std::string_view part = std::string_view(call.function).substr(window_->function.size() + 1);
  if (part == "START") return context_.columns.Ref(window_->window.start);
  if (part == "END") return context_.columns.Ref(window_->window.end);
  return part == "ROWTIME" || part == "PROCTIME" ? context_.columns.Ref(window_->window.last_instant) : nullptr;
}

StatusOr<ExprPtr> Grouping::BindGroupingMask(const Term& call) {
  constexpr size_t kMostBits = 63;
  if (call.arguments.size() > kMostBits)
    return SqlError(call.span, fmt::format("{} takes at most {} arguments", call.function, kMostBits));
  std::vector<int64_t> masks(sets_.size());
  for (const ast::TermPtr& argument : call.arguments) {
    WEIR_ASSIGN_OR_RETURN(const ExprPtr value, terms_.Bind(*argument));
    const std::optional<size_t> key = FindKey(*value);
    if (!key) return SqlError(argument->span, fmt::format("the arguments of {} must be in GROUP BY", call.function));
    for (size_t i = 0; i < sets_.size(); ++i) masks[i] = (masks[i] * 2) + (sets_[i].contains(*key) ? 0 : 1);
  }
  Exprs values;
  for (size_t i = 0; i < sets_.size(); ++i) {
    const int64_t repeats = call.function == "GROUP_ID" ? std::count(sets_.begin(), sets_.begin() + i, sets_[i]) : 0;
    values.push_back(MakeInteger(masks[i] + repeats, Type::BigInt()));
  }
  return set_number_ ? KnownCall("ITEM", {KnownCall("ARRAY", std::move(values)), context_.columns.Ref(*set_number_)})
                     : values[0];
}

void Grouping::NoteUse(const Expr& value, const Span& span) {
  if (FindKey(value)) return;
  for (const ColumnId id : ColumnsOf(value)) uses_.emplace(id, span);
}

NodePtr Grouping::Apply(const NodePtr& input, const Origin& origin) {
  input_columns_ = SetOf(input->outputs);
  Projector projector(input, context_.columns);
  key_ids_ = projector.AddAll(keys_);
  step::Aggregate aggregate;
  for (const auto& [id, call] : aggregates_) {
    const auto shares = [&own = call](const auto& other) {
      return &other.second != &own && own.distinct && other.second.distinct &&
             SameExprs(own.arguments, other.second.arguments);
    };
    aggregate.calls.push_back(call.Place(id, projector, std::ranges::any_of(aggregates_, shares)));
  }
  if (window_) window_->window.time = projector.Add(window_->arguments[0]);
  NodePtr node = projector.Finish();
  if (window_) {
    const Window& window = window_->window;
    node = MakeNode(step::WindowAssign{window, window.kind == Window::Kind::kSession ? key_ids_ : ColumnIds()}, {node},
                    {window_->span});
    aggregate.keys = {window.start, window.end, window.last_instant};
  }
  if (set_number_) {
    node = ExpandSets(std::move(node));
    aggregate.keys.push_back(*set_number_);
  }
  Append(aggregate.keys, key_ids_);
  return MakeNode(std::move(aggregate), {std::move(node)}, origin);
}

// A key that is in every set stays the column that it is, and so keeps any role as a window's bound.
NodePtr Grouping::ExpandSets(NodePtr input) {
  ColumnTable& columns = context_.columns;
  step::Expand expand{.ids = {*set_number_}};
  for (size_t i = 0; i < sets_.size(); ++i)
    expand.variants.push_back({MakeInteger(static_cast<int64_t>(i + 1), Type::Int())});
  for (size_t key = 0; key < keys_.size(); ++key) {
    if (std::ranges::all_of(sets_, [&](const KeySet& set) { return set.contains(key); })) continue;
    const Type type = keys_[key]->type.WithNullable(true);
    for (size_t i = 0; i < sets_.size(); ++i)
      expand.variants[i].push_back(sets_[i].contains(key) ? columns.Ref(key_ids_[key]) : MakeNull(type));
    key_ids_[key] = columns.Add(columns.name(key_ids_[key]), type);
    expand.ids.push_back(key_ids_[key]);
  }
  return MakeNode(std::move(expand), {std::move(input)});
}

StatusOr<ExprPtr> Grouping::Regroup(const ExprPtr& expr) const {
  std::optional<ColumnId> stray;
  ExprPtr regrouped = Replace(expr, [&](const ExprPtr& part) -> ExprPtr {
    if (IsLiteral(*part)) return part;
    if (const std::optional<size_t> key = FindKey(*part)) return MakeColumnRef(key_ids_[*key], part->type);
    if (IsColumn(*part) && input_columns_.contains(part->column) && !stray) stray = part->column;
    return nullptr;
  });
  if (!stray) return regrouped;
  const auto use = uses_.find(*stray);
  return SqlError(
      use != uses_.end() ? use->second : Span(),
      fmt::format("column {} is neither in GROUP BY nor inside an aggregate", Quoted(context_.columns.name(*stray))),
      "add it to GROUP BY, or wrap it in an aggregate such as MAX");
}

}  // namespace weir::sql
