// How the records of a stream map to the columns of its rows.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>

#include "weir/detail/codec.h"
#include "weir/row.h"

namespace weir::inline sdk {
namespace detail {

template <typename T>
inline constexpr bool kIsChange = false;
template <typename T>
inline constexpr bool kIsChange<Change<T>> = true;

// A record without its Change.
template <typename T>
struct Unchanged {
  using Type = T;
};
template <typename T>
struct Unchanged<Change<T>> {
  using Type = T;
};
template <typename T>
using Plain = typename Unchanged<T>::Type;

template <typename T>
const Plain<T>& PlainOf(const T& record) {
  if constexpr (kIsChange<T>) {
    return record.value;
  } else {
    return record;  // NOLINT(bugprone-return-const-ref-from-parameter): a view, as the other branch is.
  }
}

template <typename T>
concept Record = Storable<Plain<T>> || std::same_as<Plain<T>, Row>;

// What a step gives once a mistake in it has been reported. Nothing is checked of it, so one mistake is one error.
struct Mistake {};

// These report through functions of their own, so that the compiler goes on as if they had passed.
template <typename T>
void RequireRecord() {
  static_assert(Record<T> || std::same_as<T, Mistake>,
                "weir: this type is not a record. Declare each struct with WEIR_RECORD(Name, field, ...), also those "
                "inside it. Fields may be numbers, std::string, times, optionals, vectors, maps, tuples and records");
}
template <typename T>
void RequireStorable() {
  if constexpr (Record<T>) {
    static_assert(Storable<T>,
                  "weir: a weir::Row cannot be a key or be kept in state; map it to a struct or a tuple first");
  } else {
    RequireRecord<T>();
  }
}

// A ROW. A record that has no fields of its own is the one column f0.
template <typename T>
abi::Type RowType() {
  if constexpr (!Storable<Plain<T>>) {
    return {};
  } else if constexpr (HasFields<Plain<T>>) {
    return Codec<Plain<T>>::Type();
  } else {
    return RowOf({Named(Codec<Plain<T>>::Type(), "f0")});
  }
}

// The column that `selector` points to, if it is a pointer to a field that WEIR_RECORD lists.
template <typename T, typename Selector>
std::optional<uint32_t> ColumnOf(const Selector& selector) {
  std::optional<uint32_t> column;
  if constexpr (std::is_member_object_pointer_v<Selector> && requires { Fields<Plain<T>>::kMembers; }) {
    uint32_t index = 0;
    const auto test = [&](auto member) {
      if constexpr (std::is_same_v<decltype(member.pointer), Selector>) {
        if (member.pointer == selector) column = index;
      }
      ++index;
    };
    std::apply([&](auto... members) { (test(members), ...); }, Fields<Plain<T>>::kMembers);
  }
  return column;
}

// A function of a record, or a pointer to one of its fields, which also reaches into a Change.
template <typename Selector>
struct Picker {
  template <typename T>
    requires std::invocable<Selector&, const T&> ||
             (std::is_member_pointer_v<Selector> && std::invocable<Selector&, const Plain<T>&>)
  decltype(auto) operator()(const T& record) {
    if constexpr (std::invocable<Selector&, const T&>) {
      return std::invoke(selector, record);
    } else {
      return std::invoke(selector, PlainOf(record));
    }
  }

  Selector selector;
};

// Loads an input's rows into one record, so that its strings and vectors are allocated once.
template <typename T>
class RecordReader {
 public:
  explicit RecordReader(const abi::Type& actual)
      : type_(std::make_shared<abi::Type>(Storable<Plain<T>> ? RowType<T>() : actual)) {}

  // Comes first for each batch.
  void Check(const abi::Rows& rows) const {
    if constexpr (Storable<Plain<T>>) CheckNulls(rows.records, *type_);
  }

  const T& Load(const abi::Rows& rows, size_t row) {
    if constexpr (kIsChange<T>) {
      record_.kind = rows.changes != nullptr ? rows.changes[row] : ChangeKind::kInsert;
      LoadPlain(rows.records, row, record_.value);
    } else {
      LoadPlain(rows.records, row, record_);
    }
    return record_;
  }

 private:
  void LoadPlain(const abi::Column& records, size_t row, Plain<T>& value) {
    if constexpr (std::is_same_v<Plain<T>, Row>) {
      value.Load(records, row, type_);
    } else {
      Codec<Plain<T>>::Load(HasFields<Plain<T>> ? records : records.children[0], row, value);
    }
  }

  std::shared_ptr<const abi::Type> type_;
  T record_{};
};

template <typename T>
void AppendRecord(ColumnBuilder& records, const T& record, const abi::Type& type) {
  if constexpr (std::is_same_v<T, Row>) {
    record.AppendTo(records, type);
  } else if constexpr (HasFields<T>) {
    Codec<T>::Append(records, record);
  } else {
    Codec<T>::Append(records.child(0), record);
    records.EndRow();
  }
}

}  // namespace detail
}  // namespace weir::inline sdk
