// The yardstick for parsing: a bare simdjson loop over the fields of q0, with a thread for each file that is given.
#include <simdjson.h>

#include <atomic>
#include <cstdio>
#include <string_view>
#include <thread>
#include <vector>

namespace weir {
namespace {

// Gives the number of bids.
uint64_t ReadBids(const char* path) {
  constexpr size_t kChunkBytes = size_t{1} << 20;
  std::FILE* file = std::fopen(path, "rb");
  if (file == nullptr) return 0;
  std::vector<char> chunk(kChunkBytes + simdjson::SIMDJSON_PADDING);
  simdjson::ondemand::parser parser;
  uint64_t bids = 0;
  uint64_t sum = 0;
  size_t kept = 0;
  while (const size_t size = std::fread(chunk.data() + kept, 1, kChunkBytes - kept, file)) {
    const std::string_view text(chunk.data(), kept + size);
    const size_t whole = text.rfind('\n') + 1;
    simdjson::ondemand::document_stream events = parser.iterate_many(text.data(), whole, kChunkBytes);
    for (auto event : events) {
      if (event["kind"].get_int64() != 2) continue;
      simdjson::ondemand::object bid = event["bid"];
      for (const char* number : {"auction_id", "bidder_id", "price"}) sum += bid[number].get_uint64();
      for (const char* string : {"placed_at", "padding"}) sum += bid[string].get_string().value().size();
      ++bids;
    }
    kept = text.size() - whole;
    std::memmove(chunk.data(), chunk.data() + whole, kept);
  }
  return std::fclose(file) == 0 && sum > 0 ? bids : 0;
}

}  // namespace

}  // namespace weir

int main(int argc, char** argv) {
  std::atomic<bool> failed = false;
  std::vector<std::thread> readers;
  for (int i = 1; i < argc; ++i)
    readers.emplace_back([&failed, path = argv[i]] { failed = weir::ReadBids(path) == 0 || failed; });
  for (std::thread& reader : readers) reader.join();
  return failed ? 1 : 0;
}
