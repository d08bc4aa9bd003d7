#include "common/format/change_json.h"

#include "common/format/json_writer.h"

namespace weir {

void WriteChangesAsJson(const Batch& batch, const Type& row_type, const TimeZone& zone, std::string& out) {
  JsonWriter writer(row_type, {.cast_zone = zone, .null_key = JsonWriteOptions::NullKey::kLiteral});
  for (size_t row = 0; row < batch.size; ++row) {
    out += R"({"op":")";
    out += ChangeSymbol(batch.change(row));
    out += R"(","row":)";
    writer.WriteRow(batch, row, out);
    out += "}\n";
  }
}

}  // namespace weir
