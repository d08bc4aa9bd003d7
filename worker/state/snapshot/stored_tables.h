// The tables of one backend as they lie on disk, for restores that rewrite them and tools that read them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/state/disk/disk_format.h"
#include "worker/state/state_table.h"

namespace weir {

namespace v1 {
class SubtaskState;
}  // namespace v1

struct StoredTable {
  TableKind kind() const { return KindOfTable(id); }

  std::string name;
  Type key_type;
  StateLayout layout;
  uint8_t id = 0;
  // As in v1::StateTable.
  std::optional<Millis> ttl;
  std::optional<Millis> clock;
  // Set by a migration of the calls of its aggregate: whether those that made its entries could all share slices.
  std::optional<bool> had_plain_folds;
};

// A value, an item of a map, or a timer.
struct StateEntry {
  KeyGroup group = 0;
  std::string_view key;
  // Of a map's item.
  std::string_view item_key;
  // Of a timer.
  Millis time = 0;
  StoredValue value;
};

// All but Find and Add must come before the operator declares the table, as they know nothing of memory. Subtasks that
// do the same to the same tables get the same ids.
class StoredTables {
 public:
  using Entries = std::span<const StateEntry>;
  using Put = std::function<void(const StateEntry&)>;
  // Gets the entries some at a time, and then none. The items of a map come together and in order, and timers by time.
  // `put` copies its entry, and must get no key twice.
  using Converter = std::function<Status(Entries entries, const Put& put)>;

  // Gets entries in no order, some more than once, on any thread but one at a time. So it must own all that it uses.
  // The bytes that it gives must last until its next call. An expiry of kMinTime drops an entry.
  using ValueConverter = std::function<Status(std::span<StateEntry> entries)>;

  explicit StoredTables(DiskStore& disk) : disk_(disk) {}

  Status Load(const v1::SubtaskState& state);
  void Describe(v1::SubtaskState& state) const;

  const std::vector<StoredTable>& all() const { return tables_; }
  // Null if there is none. Lasts until a table is added or dropped.
  StoredTable* Find(std::string_view name);
  // An empty table. REQUIRES: the name is free.
  StatusOr<StoredTable*> Add(StoredTable table, TableKind kind);

  // These do nothing if there is no such table.
  Status Scan(const std::string& name, const std::function<Status(Entries)>& visit);
  // Adds the table `to`, of the same keys and layout, with what `convert` makes of the entries. It is of the same kind
  // unless another is given.
  Status Derive(const std::string& name, const std::string& to, const Converter& convert,
                std::optional<TableKind> kind = std::nullopt);
  // The same in place.
  Status Rewrite(const std::string& name, const Converter& convert);
  // Changes only values and expiries, and so need not be waited for unless the table is small. An error may come later.
  Status ConvertValues(const std::string& name, ValueConverter convert);
  void Rename(const std::string& name, std::string to);
  Status Drop(const std::string& name);

 private:
  DiskStore& disk_;
  std::vector<StoredTable> tables_;
};

}  // namespace weir
