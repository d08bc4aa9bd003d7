// WEIR_RECORD, which makes a struct a record.
#pragma once

#include <tuple>

#include "weir/types.h"

// Write it after the struct, in the same namespace, with the fields that are to be columns:
//
//   struct Trade { std::string ticker; double price; };
//   WEIR_RECORD(Trade, ticker, price);
//
// The struct needs a default constructor, and has at most 256 such fields.
#define WEIR_RECORD(Struct, ...)                                                      \
  [[maybe_unused]] constexpr auto WeirFields(const Struct*) {                         \
    return ::std::tuple{WEIR_DETAIL_EXPAND(WEIR_DETAIL_FIELDS(Struct, __VA_ARGS__))}; \
  }                                                                                   \
  static_assert(true)

// The preprocessor cannot recurse, so each rescan expands one more field.
#define WEIR_DETAIL_FIELDS(Struct, field, ...) \
  ::weir::detail::Member{#field, &Struct::field} __VA_OPT__(, WEIR_DETAIL_AGAIN WEIR_DETAIL_CALL(Struct, __VA_ARGS__))
#define WEIR_DETAIL_AGAIN() WEIR_DETAIL_FIELDS
#define WEIR_DETAIL_CALL ()
#define WEIR_DETAIL_EXPAND(...) WEIR_DETAIL_64(WEIR_DETAIL_64(WEIR_DETAIL_64(WEIR_DETAIL_64(__VA_ARGS__))))
#define WEIR_DETAIL_64(...) WEIR_DETAIL_16(WEIR_DETAIL_16(WEIR_DETAIL_16(WEIR_DETAIL_16(__VA_ARGS__))))
#define WEIR_DETAIL_16(...) WEIR_DETAIL_4(WEIR_DETAIL_4(WEIR_DETAIL_4(WEIR_DETAIL_4(__VA_ARGS__))))
#define WEIR_DETAIL_4(...) WEIR_DETAIL_1(WEIR_DETAIL_1(WEIR_DETAIL_1(WEIR_DETAIL_1(__VA_ARGS__))))
#define WEIR_DETAIL_1(...) __VA_ARGS__

namespace weir::inline sdk {
namespace detail {

template <typename Pointer>
struct Member {
  const char* name;
  Pointer pointer;
};
template <typename Pointer>
Member(const char*, Pointer) -> Member<Pointer>;

}  // namespace detail

template <typename T>
constexpr auto WeirFields(const Change<T>* /*record*/) {
  return std::tuple{detail::Member{"kind", &Change<T>::kind}, detail::Member{"value", &Change<T>::value}};
}

}  // namespace weir::inline sdk
