#include <algorithm>

#include "common/base/strings.h"
#include "common/checkpoint/stored_types.h"
#include "common/data/type_proto.h"
#include "common/expr/expr.h"
#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

bool GainsFields(const Type& stored, const Type& wanted) {
  for (size_t i = 0; i < wanted.fields().size(); ++i) {
    const std::optional<size_t> old = wanted.id() == TypeId::kRow ? stored.FindField(wanted.fields()[i].name) : i;
    if (!old || GainsFields(stored.child(*old), wanted.child(i))) return true;
  }
  return false;
}

// Finds, for one column after another, how to get its value from a stored row.
class RowPlanner {
 public:
  RowPlanner(InputChange& change, TermPool& pool, Verdict& verdict)
      : change_(change), pool_(pool), verdict_(verdict), used_(change.before.size()) {}

  void Plan(uint32_t input) {
    for (size_t column = 0; column < change_.after.size() && verdict_.fits(); ++column) PlanColumn(column);
    for (size_t old = 0; old < used_.size(); ++old) {
      if (!used_[old]) removed_.push_back(Quoted(change_.before_type.fields()[old].name));
    }
    if (!verdict_.fits() || (!moves_ && removed_.empty())) return;
    rows_.set_input(input);
    TypeToProto(change_.before_type, rows_.mutable_before());
    TypeToProto(change_.after_type, rows_.mutable_after());
    *verdict_.migration.add_rows() = std::move(rows_);
    const size_t notes = verdict_.notes.size();
    Note("Rows stored so far have NULL for", nulls_);
    Note("Rows stored so far get computed values for", computed_);
    Note("Rows stored so far have NULL in the new fields of", grown_);
    Note("Stored values are widened for", widened_);
    Note("Stored rows lose", removed_);
    if (verdict_.notes.size() == notes) verdict_.notes.emplace_back("The columns of stored rows are rearranged.");
  }

  // Gives whether any stored value differs from what the new job would have stored.
  bool NoteOutdated(RowUse use) {
    Note("Rows stored so far keep the values that were computed before for", stale_);
    std::vector<std::string> names;
    for (size_t column = 0; column < change_.past.size(); ++column) {
      if (change_.past[column]->is_outdated) names.push_back(Quoted(change_.after_type.fields()[column].name));
    }
    if (names.empty()) return false;
    if (use == RowUse::kResults)
      verdict_.Warn(fmt::format("Results that are made of them are wrong in {}.", JoinText(names, ", ")));
    return true;
  }

 private:
  void PlanColumn(size_t column) {
    const Field& field = change_.after_type.fields()[column];
    const Term* past = change_.past[column];
    const auto is_same = [&](size_t old) { return change_.before[old]->meaning == past->meaning; };
    const auto fits = [&](size_t old) {
      return is_same(old) && ConformsByName(change_.before_type.child(old), field.type);
    };
    if (CopyWhere(column, fits) || Compute(column, past) || CopyWhere(column, is_same)) return;
    if (change_.retracts) return Refuse(field, "a value");
    if (Compute(column, pool_.ForEarlierRows(past))) return;
    const auto is_namesake = [&](size_t old) {
      return change_.before_type.fields()[old] == field && !IsStillUsed(old);
    };
    if (CopyWhere(column, is_namesake)) return stale_.push_back(Quoted(field.name));
    nulls_.push_back(Quoted(field.name));
    change_.past[column] = pool_.Outdated(pool_.Null(field.type));
    Add(*MakeNull(field.type));
  }

  bool Compute(size_t column, const Term* value) {
    const Field& field = change_.after_type.fields()[column];
    std::optional<v1::Expression> computed = Express(*value, change_.before);
    if (!computed || value->type != field.type) return false;
    (value->is_null ? nulls_ : computed_).push_back(Quoted(field.name));
    change_.past[column] = value;
    Add(*std::move(computed));
    return true;
  }

  bool IsStillUsed(size_t old) const {
    return std::ranges::count(change_.after, change_.before[old]->meaning, &Term::meaning) > 0;
  }

  // Takes an old column for which `fits` holds, if there is one, and that in the same place if it can.
  template <typename Fits>
  bool CopyWhere(size_t column, const Fits& fits) {
    size_t old = column;
    if (old >= used_.size() || !fits(old)) {
      for (old = 0; old < used_.size() && !fits(old);) ++old;
    }
    if (old == used_.size()) return false;
    const Field& field = change_.after_type.fields()[column];
    const Type& stored = change_.before_type.child(old);
    const ExprPtr value = MakeColumnRef(old, stored);
    used_[old] = true;
    const Term*& past = change_.past[column];
    if (past->meaning != change_.before[old]->meaning) past = pool_.Outdated(change_.before[old]);
    if (stored == field.type || (!stored.is_nested() && KeepsEncoding(stored, field.type))) {
      Add(*value, /*moves=*/old != column);
    } else if (ConformsByName(stored, field.type)) {
      if (GainsFields(stored, field.type)) {
        if (change_.retracts) Refuse(field, "the new fields");
        grown_.push_back(Quoted(field.name));
        // The table may have had them, unread or under another name.
        if (stored != past->earlier_type.value_or(stored) || GainsFields(field.type, stored))
          past = pool_.Outdated(past);
      }
      Add(*value);
    } else if (const StatusOr<ExprPtr> cast = MakeCast(value, field.type);
               cast.ok() && stored.is_numeric() && CommonType(stored, field.type) == field.type) {
      widened_.push_back(Quoted(field.name));
      // They were rounded to the old type, and their retractions are not going to be.
      if (change_.retracts && !stored.is_integer()) past = pool_.Outdated(past);
      Add(**cast);
    } else {
      verdict_.obstacle =
          fmt::format("the column {} is stored as {}, which cannot be widened to {}", Quoted(field.name),
                      stored.WithNullable(true).ToString(), field.type.WithNullable(true).ToString());
    }
    return true;
  }

  void Add(v1::Expression expression) {
    *rows_.add_columns() = std::move(expression);
    moves_ = true;
  }
  void Add(const Expr& expr, bool moves = true) {
    ExprToProto(expr, rows_.add_columns());
    moves_ |= moves;
  }

  void Refuse(const Field& field, std::string_view lacking) {
    verdict_.obstacle = fmt::format("its stored rows lack {} of {}, so their retractions would not find them", lacking,
                                    Quoted(field.name));
  }

  void Note(std::string_view text, const std::vector<std::string>& names) {
    if (!names.empty()) verdict_.notes.push_back(fmt::format("{} {}.", text, JoinText(names, ", ")));
  }

  InputChange& change_;
  TermPool& pool_;
  Verdict& verdict_;
  v1::StateMigration::RowChange rows_;
  // Whether the stored bytes must change.
  bool moves_ = false;
  std::vector<bool> used_;
  std::vector<std::string> nulls_, computed_, grown_, widened_, removed_, stale_;
};

}  // namespace

void JudgeStoredRows(uint32_t input, RowUse use, InputChange& change, TermPool& pool, Verdict& verdict) {
  if (use == RowUse::kNone) return;
  // Rows that wait have not been emitted, so later operators know nothing of them.
  InputChange waiting = change;
  waiting.retracts = false;
  RowPlanner planner(use == RowUse::kWaiting ? waiting : change, pool, verdict);
  const int planned = verdict.migration.rows_size();
  planner.Plan(input);
  if (verdict.fits() && planner.NoteOutdated(use) && use == RowUse::kWaiting && verdict.migration.rows_size() > planned)
    verdict.migration.mutable_rows(planned)->set_expects_no_rows(true);
}

}  // namespace weir
