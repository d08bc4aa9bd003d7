// The first byte is for DecodeEveryWay, and the rest is a container with its schema, or a message.
#include "tests/fuzz/decoding.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0)
    weir::DecodeEveryWay({{"format", "avro"}}, data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
