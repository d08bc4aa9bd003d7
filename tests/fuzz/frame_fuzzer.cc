// A frame between workers, and the batch in it. The checksum is not asked for, and its place picks the row type.
#include <array>
#include <cstring>

#include "common/data/wire.h"
#include "tests/fuzz/fuzzer.h"
#include "worker/network/frame.h"

namespace weir {
namespace {

Type RowTypeFor(uint64_t choice) {
  const Type pair = Type::Row({{"a", Type::String()}, {"b", Type::Boolean()}});
  const std::array types = {
      Type::BigInt(),  Type::String(), Type::Decimal(20, 2), Type::Double(),
      Type::Boolean(), pair,           Type::Array(pair),    Type::Map(Type::String(), Type::Array(Type::Int()))};
  std::vector<Field> fields;
  for (size_t bit = 0; bit < types.size(); ++bit) {
    if ((choice >> bit & 1) != 0) fields.push_back({std::to_string(bit), types[bit]});
  }
  return Type::Row(std::move(fields));
}

void Receive(Frame frame) {
  const FrameHeader header = frame.header;
  const StatusOr<Element> element = std::move(frame).ToElement();
  if (!element.ok()) return;
  WEIR_CHECK(Frame::Of(header.channel, *element, header.count).IsIntact());
  const Type type = RowTypeFor(header.checksum);
  const StatusOr<Batch> batch = DecodeBatch(element->encoded, type);
  if (!batch.ok()) return;
  std::string once;
  std::string twice;
  EncodeBatch(*batch, once);
  EncodeBatch(DecodeBatch(once, type).value(), twice);
  WEIR_CHECK(once == twice);
}

}  // namespace
}  // namespace weir

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  weir::Frame frame;
  if (size < sizeof(frame.header)) return 0;
  std::memcpy(&frame.header, data, sizeof(frame.header));
  frame.payload.assign(data + sizeof(frame.header), data + size);
  weir::Receive(std::move(frame));
  return 0;
}
