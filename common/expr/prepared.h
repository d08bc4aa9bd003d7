#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/expr/expr.h"

namespace weir {

// What a text argument, such as a pattern, compiles to. A literal is compiled once; other texts are
// remembered, as they tend to repeat.
template <typename T>
class Prepared {
 public:
  Prepared(const Expr& call, size_t argument)
      : constant_(argument >= call.arguments.size() || call.arguments[argument]->kind == Expr::Kind::kLiteral) {}

  // Valid until the next call. `compile` makes a T of a std::string_view.
  template <typename Compile>
  T& Get(std::string_view text, Compile compile) {
    if (last_ == nullptr || (!constant_ && last_->first != text)) [[unlikely]] {
      auto found = known_.find(text);
      if (found == known_.end()) {
        if (known_.size() == kCapacity) known_.clear();
        found = known_.emplace(text, compile(text)).first;
      }
      last_ = &*found;
    }
    return last_->second;
  }

 private:
  static constexpr size_t kCapacity = 256;

  bool constant_;
  std::map<std::string, T, std::less<>> known_;
  std::pair<const std::string, T>* last_ = nullptr;
};

}  // namespace weir
