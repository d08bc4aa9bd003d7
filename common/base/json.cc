#include "common/base/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace weir {

std::string DumpJson(const Json& json) {
  return json.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json NullUnless(bool present, Json value) { return present ? std::move(value) : Json(); }

Json TextOrNull(std::string_view text) { return NullUnless(!text.empty(), text); }

Json JsonFraction(double value) { return std::round(value * 1000) / 1000; }

}  // namespace weir
