#include "connectors/postgres/write/refusals.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "common/base/sift.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/data/scalar_text.h"

namespace weir::jdbc {
namespace {

constexpr std::string_view kTooLong = "22001";
constexpr std::string_view kBadValue = "(SQLSTATE 22";
// Beside that: a constraint, a view's check option, too large an index entry, and RAISE EXCEPTION.
constexpr auto kRefusals =
    std::to_array<std::string_view>({kBadValue, "(SQLSTATE 23", "(SQLSTATE 44", "(SQLSTATE 54000", "(SQLSTATE P0001"});

using Indexes = std::vector<size_t>;
// By index.
using Errors = std::map<size_t, Status>;

class Sifter {
 public:
  Sifter(Connection& connection, const RowWriter& rows, std::span<const RowChange> changes)
      : connection_(connection), rows_(rows), key_(rows.table().primary_key), changes_(changes) {}

  StatusOr<std::vector<Refusal>> Run(bool updating) {
    Indexes all(changes_.size());
    std::iota(all.begin(), all.end(), 0);
    WEIR_ASSIGN_OR_RETURN(refused_, Apply(all));
    ForgetOvertakenClashes();
    // The values of these keys may be what others wait for.
    if (updating) WEIR_RETURN_IF_ERROR(DeleteKeys(/*of_clashes=*/false));
    for (size_t before = SIZE_MAX; refused_.size() < before;) {
      before = refused_.size();
      WEIR_RETURN_IF_ERROR(RetryClashes());
    }
    if (updating) WEIR_RETURN_IF_ERROR(DeleteKeys(/*of_clashes=*/true));

    std::vector<Refusal> refusals;
    refusals.reserve(refused_.size());
    for (const auto& [index, error] : refused_) refusals.push_back({index, error, deleted_.contains(index)});
    return refusals;
  }

 private:
  Status ApplyTogether(std::span<const size_t> chosen, bool as_deletes = false) {
    std::vector<RowChange> changes;
    changes.reserve(chosen.size());
    for (const size_t index : chosen) changes.push_back(as_deletes ? changes_[index].AsDelete(key_) : changes_[index]);
    return connection_.InSavepoint([&] { return rows_.Apply(connection_, LastChanges(changes, key_)); });
  }

  StatusOr<Errors> Apply(std::span<const size_t> chosen) {
    Errors errors;
    WEIR_RETURN_IF_ERROR(Sift(
        chosen.size(), [&](size_t first, size_t size) { return ApplyTogether(chosen.subspan(first, size)); }, IsRefusal,
        [&](size_t item, const Status& error) {
          errors[chosen[item]] = error;
          return OkStatus();
        }));
    return errors;
  }

  void ForgetOvertakenClashes() {
    if (key_.empty()) return;
    absl::flat_hash_map<std::string, size_t> last_taken;
    for (size_t index = 0; index < changes_.size(); ++index) {
      std::string key = changes_[index].KeyText(key_);
      if (!refused_.contains(index)) last_taken[key] = index;
      last_[std::move(key)] = index;
    }
    std::erase_if(refused_, [&](const auto& refusal) {
      const auto taken = last_taken.find(changes_[refusal.first].KeyText(key_));
      return IsClash(refusal.second) && taken != last_taken.end() && taken->second > refusal.first;
    });
  }

  bool IsLastOfItsKey(size_t index) const { return key_.empty() || last_.at(changes_[index].KeyText(key_)) == index; }

  // A change that came later may have made room.
  Status RetryClashes() {
    Indexes clashes;
    for (const auto& [index, error] : refused_) {
      if (IsClash(error) && IsLastOfItsKey(index)) clashes.push_back(index);
    }
    if (rows_.has_rival_rows() && clashes.size() > 1) WEIR_RETURN_IF_ERROR(LetTrade(clashes));
    WEIR_ASSIGN_OR_RETURN(const Errors errors, Apply(clashes));
    for (const size_t index : clashes) {
      if (!errors.contains(index)) refused_.erase(index);
    }
    return OkStatus();
  }

  // Rows that swap values are taken only together. They are those that would pass if all these keys had no row.
  Status LetTrade(Indexes& clashes) {
    WEIR_RETURN_IF_ERROR(connection_.Execute("SAVEPOINT trade"));
    const Status emptied = ApplyTogether(clashes, /*as_deletes=*/true);
    const StatusOr<Errors> hopeless = emptied.ok() ? Apply(clashes) : Errors();
    WEIR_RETURN_IF_ERROR(connection_.Execute("ROLLBACK TO trade"));
    WEIR_RETURN_IF_ERROR(connection_.Execute("RELEASE trade"));
    WEIR_RETURN_IF_ERROR(hopeless.status());

    Indexes traders = clashes;
    std::erase_if(traders, [&](size_t index) { return hopeless->contains(index); });
    const Status traded = ApplyTogether(traders);
    if (!traded.ok()) return IsRefusal(traded) ? OkStatus() : traded;
    for (const size_t index : traders) refused_.erase(index);
    std::erase_if(clashes, [&](size_t index) { return !refused_.contains(index); });
    return OkStatus();
  }

  // The key itself may be what is refused, and the table may allow no deletes.
  Status DeleteKeys(bool of_clashes) {
    for (const auto& [index, error] : refused_) {
      if (IsClash(error) != of_clashes || changes_[index].deletes || !IsLastOfItsKey(index)) continue;
      Status deleted = ApplyTogether({&index, 1}, /*as_deletes=*/true);
      if (deleted.ok()) deleted_.insert(index);
      if (!deleted.ok() && !absl::IsFailedPrecondition(deleted)) return deleted;
    }
    return OkStatus();
  }

  Connection& connection_;
  const RowWriter& rows_;
  const std::vector<uint32_t>& key_;
  const std::span<const RowChange> changes_;
  Errors refused_;
  std::set<size_t> deleted_;
  // By the text of a key.
  absl::flat_hash_map<std::string, size_t> last_;
};

// Numbers and truth values become what they were. Other values stay as they were sent.
ColumnPtr ValueOf(const Type& declared, std::optional<std::string_view> text) {
  if (!text) return Column::MakeNulls(Type::String(), 1);
  const MutableColumnPtr column = Column::Make(declared);
  const std::optional<int64_t> integer = declared.is_integer() ? ToInteger(*text) : std::nullopt;
  Int128 unscaled = 0;
  if (integer) {
    column->Append(*integer);
  } else if (declared.id() == TypeId::kBoolean) {
    column->Append(*text == "true");
  } else if (declared.id() == TypeId::kDecimal) {
    if (ParseDecimal(*text, declared.precision(), declared.scale(), unscaled) == DecimalParse::kOk)
      column->Append(unscaled);
  } else if (const std::optional<double> number = declared.is_numeric() ? ParseDouble(*text) : std::nullopt) {
    column->Append(*number);
  }
  if (column->size() == 1) return column;
  const MutableColumnPtr as_text = Column::Make(Type::String());
  as_text->AppendCopy(*text);
  return as_text;
}

// A cast would cut it short.
bool IsTooLong(const Attribute& attribute, std::string_view text) {
  const std::string_view type = attribute.full_type;
  if (!attribute.is_string() || attribute.is_array || !type.ends_with(')')) return false;
  const size_t digits = type.rfind('(') + 1;
  const std::optional<int64_t> most = ToInteger(type.substr(digits, type.size() - 1 - digits));
  return most && std::cmp_greater(CountCharacters(text.substr(0, text.find_last_not_of(' ') + 1)), *most);
}

StatusOr<bool> Causes(Connection& connection, const Attribute& attribute, std::string_view text, const Status& error) {
  if (HasState(error, kTooLong)) return IsTooLong(attribute, text);
  Status cast = connection.InSavepoint(
      [&] { return connection.Execute("SELECT $1::text::" + attribute.full_type, std::array{std::string(text)}); });
  if (!cast.ok() && !IsPermanent(cast)) return cast;
  return Message(cast) == Message(error);
}

std::string_view CureFor(const Status& error) {
  if (IsConflict(error)) return kCureForConflict;
  if (HasState(error, kForeignKeyViolation)) return "mend the rows that the foreign key joins";
  return HasState(error, kTooLong) ? "widen the column, or shorten the value" : "change the table, or the value";
}

}  // namespace

bool IsRefusal(const Status& status) {
  const auto is_named = [&](std::string_view state) { return Message(status).find(state) != std::string_view::npos; };
  return absl::IsFailedPrecondition(status) && std::ranges::any_of(kRefusals, is_named);
}

bool IsClash(const Status& status) { return IsConflict(status) || HasState(status, kForeignKeyViolation); }

StatusOr<std::vector<Refusal>> ApplyWhatIsTaken(Connection& connection, const RowWriter& rows,
                                                std::span<const RowChange> changes, bool updating) {
  WEIR_RETURN_IF_ERROR(connection.Execute("SET CONSTRAINTS ALL IMMEDIATE"));
  return Sifter(connection, rows, changes).Run(updating && rows.table().is_keyed());
}

StatusOr<DeadLetter> LetterOf(Connection& connection, const RowWriter& rows, const RowChange& change,
                              const Status& error) {
  bool seeks_column = Message(error).find(kBadValue) != std::string_view::npos;
  std::string reason = fmt::format("{}; {}", Message(error), CureFor(error));
  std::vector<Field> fields;
  std::vector<ColumnPtr> values;
  for (size_t i = 0; i < change.values.size(); ++i) {
    const size_t column = change.deletes ? rows.table().primary_key[i] : i;
    const Field& declared = rows.table().row_type.fields()[column];
    fields.push_back({declared.name, values.emplace_back(ValueOf(declared.type, change.values[i]))->type()});
    if (!seeks_column || !change.values[i]) continue;
    WEIR_ASSIGN_OR_RETURN(const bool causes, Causes(connection, rows.attributes()[column], *change.values[i], error));
    if (causes) reason = fmt::format("column {}: {}", Quoted(declared.name), reason);
    seeks_column = !causes;
  }
  return DeadLetter{.reason = std::move(reason),
                    .row = Column::MakeNested(Type::Row(std::move(fields)), 1, std::move(values)),
                    .change = change.deletes ? Change::kDelete : Change::kInsert};
}

}  // namespace weir::jdbc
