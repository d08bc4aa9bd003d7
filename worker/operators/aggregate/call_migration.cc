#include "worker/operators/aggregate/call_migration.h"

#include <algorithm>
#include <memory>
#include <ranges>

#include "common/checkpoint/stored_types.h"
#include "common/data/type_proto.h"
#include "common/expr/aggregates/additive.h"
#include "worker/operators/aggregate/calls.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_finder.h"

namespace weir {
namespace {

using CallChange = v1::StateMigration::CallChange;
// The places of the calls that a table belongs to.
using Owners = std::vector<size_t>;

StatusOr<AggregateCalls> BindCalls(const CallChange::Calls& calls, bool retracts) {
  WEIR_ASSIGN_OR_RETURN(const Type input, TypeFromProto(calls.input()));
  return AggregateCalls::Make(calls.calls(), input, retracts);
}

// The owners that a table with this layout can have among `calls`.
std::vector<Owners> PossibleOwners(const StateLayout& layout, const AggregateCalls& calls) {
  if (layout.is_shared) return calls.DistinctSharers();
  std::vector<Owners> each(calls.calls().size());
  for (size_t call = 0; call < each.size(); ++call) each[call] = {call};
  return each;
}

std::string NameForCall(const StoredTable& table, size_t call) {
  const std::string old_number = std::to_string(*table.layout.call);
  std::string name = table.name;
  return name.replace(std::min(name.find(old_number), name.size()), old_number.size(), std::to_string(call));
}

Status CopyEntries(StoredTables::Entries entries, const StoredTables::Put& put) {
  std::ranges::for_each(entries, put);
  return OkStatus();
}

// From the state of a SUM of integers to that of decimals, which starts at zero.
void WidenSums(const Column& sums, const Column& carries, const SplitSum& wide) {
  for (uint32_t group = 0; group < sums.size(); ++group) {
    wide.high[group] = carries.at<int64_t>(group);
    wide.Add(group, sums.at<int64_t>(group), 1);
  }
}

// See StoredTables::ValueConverter.
struct GroupConverter {
  Status Convert(std::span<StateEntry> entries) {
    std::vector<std::string_view> views(entries.size());
    std::ranges::transform(entries, views.begin(),
                           [&](const StateEntry& entry) { return entry.value.bytes.substr(header_size); });
    const Batch old = DecodeBatch(before, views);
    GroupColumns empty;
    for (const Field& field : after.fields()) AppendEmptyState({&field.type, 1}, old.size, empty);
    std::vector<ColumnPtr> columns = Shared(empty);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (sources[i]) columns[i] = old.columns[*sources[i]];
    }
    for (size_t i = 1; i + 1 < columns.size(); ++i) {
      if (columns[i]->layout() == after.child(i).layout()) continue;
      WidenSums(*columns[i], *columns[i + 1], SplitSum(empty, i));
      columns[i] = empty[i];
      columns[i + 1] = empty[i + 1];
    }
    ByteRows rows;
    EncodeRows(columns, old.size, rows);
    values.Clear();
    for (size_t i = 0; i < entries.size(); ++i) values.Add(entries[i].value.bytes.substr(0, header_size), rows[i]);
    for (size_t i = 0; i < entries.size(); ++i) entries[i].value.bytes = values[i];
    return OkStatus();
  }

  // ROWs of the state columns.
  Type before;
  Type after;
  std::vector<std::optional<size_t>> sources;
  // The bytes before the state, which stay as they are.
  size_t header_size = 0;
  ByteRows values;
};

class CallMigration {
 public:
  CallMigration(StoredTables& tables, const CallChange& change, AggregateCalls before, AggregateCalls after)
      : tables_(tables), origins_(change.origins()), before_(std::move(before)), after_(std::move(after)) {}

  Status Apply(const std::vector<StoredTable>& group_tables) {
    if (!OriginsFit()) return InvalidArgument("malformed migration: the new aggregates do not fit the old ones");
    for (const StoredTable& groups : group_tables) WEIR_RETURN_IF_ERROR(RewriteGroups(groups));
    return MoveTablesOfCalls();
  }

 private:
  static std::string Aside(const std::string& name) { return "old " + name; }

  bool OriginsFit() const {
    return std::ranges::equal(origins_, after_.calls(), [&](int32_t origin, const BoundCall& call) {
      if (origin == CallChange::EMPTY) return true;
      if (origin == CallChange::ROW_COUNT) return call.state_count == 1;
      return origin >= 0 && origin < std::ssize(before_.calls()) &&
             before_.calls()[origin].state_count == call.state_count;
    });
  }

  Status RewriteGroups(const StoredTable& groups) {
    const Type& stored = groups.layout.Find(v1::TableLayout::ACCUMULATORS)->type;
    if (!KeepsEncoding(stored, before_.state_type())) {
      return FailedPrecondition("the groups were stored as {}, but the job that they are taken from has {}",
                                stored.ToString(), before_.state_type().ToString());
    }
    // Such as the bounds of a session.
    size_t header_size = 0;
    for (const StateLayout::Part& part : std::span(groups.layout.value).first(groups.layout.value.size() - 1)) {
      for (const Field& column : part.type.fields()) header_size += FixedSizeOf(column.type, part.encoding);
    }
    const auto converter = std::make_shared<GroupConverter>(
        GroupConverter{before_.state_type(), after_.state_type(), ColumnSources(), header_size});
    WEIR_RETURN_IF_ERROR(
        tables_.ConvertValues(groups.name, [converter](auto entries) { return converter->Convert(entries); }));
    StoredTable& rewritten = *tables_.Find(groups.name);
    rewritten.layout.Find(v1::TableLayout::ACCUMULATORS)->type = after_.state_type();
    rewritten.had_plain_folds = groups.had_plain_folds.value_or(before_.can_share_slices());
    return OkStatus();
  }

  // They are named after the places of their calls. So all step aside, and each new call takes what is its own.
  Status MoveTablesOfCalls() {
    std::vector<StoredTable> moving = tables_.all();
    std::erase_if(moving, [](const StoredTable& table) { return !table.layout.call; });
    for (const StoredTable& table : moving) tables_.Rename(table.name, Aside(table.name));
    for (const StoredTable& table : moving) {
      WEIR_RETURN_IF_ERROR(HandOver(table));
      WEIR_RETURN_IF_ERROR(tables_.Drop(Aside(table.name)));
    }
    return OkStatus();
  }

  // The first heirs get the table itself, if it suits them as it is, and any others a copy.
  Status HandOver(const StoredTable& table) {
    const std::vector<Owners> old_owners = PossibleOwners(table.layout, before_);
    const auto owners =
        std::ranges::find_if(old_owners, [&](const Owners& calls) { return calls[0] == table.layout.call; });
    if (owners == old_owners.end()) return OkStatus();
    std::string source = Aside(table.name);
    for (const Owners& heirs : PossibleOwners(table.layout, after_)) {
      // For each heir, the place of its origin among the owners.
      std::vector<std::optional<size_t>> places(heirs.size());
      for (size_t i = 0; i < heirs.size(); ++i) {
        const auto origin = std::ranges::find(*owners, static_cast<size_t>(origins_[static_cast<int>(heirs[i])]));
        if (origin != owners->end()) places[i] = origin - owners->begin();
      }
      if (std::ranges::none_of(places, &std::optional<size_t>::has_value)) continue;
      const std::string name = NameForCall(table, heirs[0]);
      if (tables_.Find(name) != nullptr)
        return Unsupported("DISTINCT aggregates whose values were stored apart cannot come to share them");
      const StateLayout::Part* tallies = table.layout.Find(v1::TableLayout::TALLIES);
      if (tallies != nullptr &&
          !std::ranges::equal(places, std::views::iota(size_t{0}, tallies->type.fields().size()))) {
        WEIR_RETURN_IF_ERROR(DeriveTallies(source, name, tallies->type.fields()[0], places));
      } else if (source == Aside(table.name)) {
        tables_.Rename(std::exchange(source, name), name);
      } else {
        WEIR_RETURN_IF_ERROR(tables_.Derive(source, name, CopyEntries));
      }
      tables_.Find(name)->layout.call = heirs[0];
    }
    return OkStatus();
  }

  // A call with no place starts at zero, and a key that no call has seen is left out.
  Status DeriveTallies(const std::string& from, const std::string& to, const Field& tally,
                       std::span<const std::optional<size_t>> places) {
    const size_t width = FixedSizeOf(tally.type, v1::TableLayout::PLAIN);
    std::string tallies;
    WEIR_RETURN_IF_ERROR(tables_.Derive(from, to, [&](StoredTables::Entries entries, const StoredTables::Put& put) {
      for (StateEntry entry : entries) {
        tallies.assign(places.size() * width, '\0');
        for (size_t i = 0; i < places.size(); ++i) {
          if (places[i]) entry.value.bytes.copy(&tallies[i * width], width, *places[i] * width);
        }
        entry.value.bytes = tallies;
        if (tallies.find_first_not_of('\0') != std::string::npos) put(entry);
      }
      return OkStatus();
    }));
    tables_.Find(to)->layout.Find(v1::TableLayout::TALLIES)->type = Type::Row(std::vector(places.size(), tally));
    return OkStatus();
  }

  // For each state column of the new calls, the old one that it takes over, if any.
  std::vector<std::optional<size_t>> ColumnSources() const {
    std::vector<std::optional<size_t>> sources(after_.state_type().fields().size());
    sources[0] = 0;
    for (int i = 0; i < origins_.size(); ++i) {
      const BoundCall& call = after_.calls()[i];
      const int32_t origin = origins_[i];
      if (origin == CallChange::EMPTY) continue;
      const size_t first = origin == CallChange::ROW_COUNT ? 0 : before_.calls()[origin].first_state;
      for (size_t column = 0; column < call.state_count; ++column) sources[call.first_state + column] = first + column;
    }
    return sources;
  }

  StoredTables& tables_;
  const google::protobuf::RepeatedField<int32_t>& origins_;
  const AggregateCalls before_;
  const AggregateCalls after_;
};

}  // namespace

Status MigrateCalls(StoredTables& tables, const CallChange& change) {
  // A copy, as the migration adds and drops tables.
  std::vector<StoredTable> group_tables = tables.all();
  std::erase_if(group_tables, [](const StoredTable& table) {
    return !table.layout.aggregate || table.layout.Find(v1::TableLayout::ACCUMULATORS) == nullptr;
  });
  if (group_tables.empty()) return OkStatus();
  const bool retracts = group_tables[0].layout.aggregate->retracts();
  WEIR_ASSIGN_OR_RETURN(AggregateCalls before, BindCalls(change.before(), retracts));
  WEIR_ASSIGN_OR_RETURN(AggregateCalls after, BindCalls(change.after(), retracts));
  return CallMigration(tables, change, std::move(before), std::move(after)).Apply(group_tables);
}

}  // namespace weir
