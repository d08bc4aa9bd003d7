// What the bytes of a table of state hold. An operator declares this with each table, and checkpoints store it, so that
// migrations and `weir inspect` can read the table without the operator. The members are those of v1::TableLayout,
// which describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/data/type.h"
#include "weir/v1/table_layout.pb.h"

namespace weir {

struct StateLayout {
  struct Part {
    Type type;
    v1::TableLayout::Encoding encoding = v1::TableLayout::OPAQUE;
    v1::TableLayout::Role role = v1::TableLayout::COLUMNS;
    v1::TableLayout::Size size = v1::TableLayout::NOWHERE;
  };
  using Parts = std::vector<Part>;

  // DataLoss if it is malformed.
  static StatusOr<StateLayout> FromProto(const v1::TableLayout& proto);
  void ToProto(v1::TableLayout& proto) const;

  // The one part of the item key or the value that has the role. Null if there is none.
  const Part* Find(v1::TableLayout::Role role) const;
  Part* Find(v1::TableLayout::Role role);
  // A ROW of all that an entry holds beside its key, bookkeeping aside. A restore compares this.
  Type ContentType() const;

  // A key or an item key that has no parts is opaque.
  Parts key;
  Parts item_key;
  Parts value;
  bool value_repeats = false;
  std::optional<Part> note;
  bool gives_up_rows = false;
  std::optional<uint32_t> input;
  std::optional<v1::TableLayout::Aggregate> aggregate;
  std::optional<uint32_t> call;
  bool is_shared = false;
};

// What layouts are made of. Each type is a ROW.
namespace part {

// Columns in the encodings of these names.
StateLayout::Part Keys(Type columns);
StateLayout::Part Columns(Type columns);
StateLayout::Part Ordered(std::string name, Type type = Type::BigInt());
StateLayout::Part Plain(Type columns);
StateLayout::Part Opaque(Type made_from);

// A whole row of the layout's input, which is rewritten when an edit gives that other columns.
StateLayout::Part Row(Type row, v1::TableLayout::Size size = v1::TableLayout::NOWHERE);
// The same, as PackRow writes it.
StateLayout::Part PackedRow(Type row);
StateLayout::Part Accumulators(Type state);
StateLayout::Part Tallies(Type counts);

// Bookkeeping: a time or a number as OrderedBytes, the byte of a Change, bytes as PackRow writes them, and any others.
StateLayout::Part Number();
StateLayout::Part ChangeKind();
StateLayout::Part PackedBytes();
StateLayout::Part Bytes();

// Keys that are followed by the bounds of a window, or by the number of a session.
StateLayout::Parts KeysAndWindow(Type keys);
StateLayout::Parts KeysAndSession(Type keys);

}  // namespace part

// For a table that only its operator can read. Its entries are shown as bytes, and no edit rewrites them.
StateLayout OpaqueLayout(Type value_type);

// The same columns, named "value_1", "value_2" and so on for the stem "value".
Type Numbered(const Type& row, std::string_view stem);

}  // namespace weir
