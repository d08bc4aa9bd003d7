#pragma once

#include <string>
#include <vector>

namespace weir {

// A field that a decoder is to read, and that none of its records so far has had, not even as a null.
struct AbsentField {
  // Such as "bid.price".
  std::string path;
  // False while no record has had the ROW that it belongs in.
  bool had_chance = false;
  // The most similar key that records have in that place and the table does not declare. Empty if none is near.
  std::string nearest;
};

using AbsentFields = std::vector<AbsentField>;

}  // namespace weir
