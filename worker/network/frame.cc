#include "worker/network/frame.h"

#include <algorithm>
#include <utility>

#include "common/base/bytes.h"

namespace weir {
namespace {

uint64_t ChecksumOf(const Frame& frame) {
  return HashBytes({reinterpret_cast<const char*>(&frame.header), offsetof(FrameHeader, checksum)}) ^
         HashBytes(frame.payload);
}

void PutRowsTrailer(const Element& rows, std::string& payload) {
  for (const RowRun& run : rows.runs) PutFixed(payload, run);
  PutFixed(payload, static_cast<uint32_t>(rows.runs.size()));
  PutFixed(payload, rows.buffers);
}

// Takes it off the end of `rows.encoded`. False unless rows are left, and the runs lie within them and are in order.
bool TakeRowsTrailer(Element& rows) {
  constexpr size_t kCountsBytes = sizeof(uint32_t) + sizeof(uint16_t);
  std::string& bytes = rows.encoded;
  if (bytes.size() < kCountsBytes) return false;
  const size_t run_count = Load<uint32_t>(bytes.data() + bytes.size() - kCountsBytes);
  const size_t trailer_bytes = (run_count * sizeof(RowRun)) + kCountsBytes;
  if (bytes.size() <= trailer_bytes) return false;
  const size_t start = bytes.size() - trailer_bytes;
  for (size_t run = 0; run < run_count; ++run)
    rows.runs.push_back(Load<RowRun>(bytes.data() + start + (run * sizeof(RowRun))));
  rows.buffers = Load<uint16_t>(bytes.data() + bytes.size() - sizeof(uint16_t));
  bytes.resize(start);
  const auto is_within = [&](const RowRun& run) { return size_t{run.first} + run.count <= rows.batch.size; };
  return rows.buffers > 0 && std::ranges::all_of(rows.runs, is_within) &&
         std::ranges::is_sorted(rows.runs, {}, &RowRun::reader);
}

Frame Sealed(Frame frame) {
  frame.header.version = FrameHeader::VersionOf(frame.header.kind);
  frame.header.payload_size = std::min<size_t>(frame.payload.size(), UINT32_MAX);
  frame.header.checksum = ChecksumOf(frame);
  return frame;
}

}  // namespace

Frame Frame::Make(FrameKind kind, ChannelId channel, uint32_t count, std::string payload) {
  return Sealed({{.kind = kind, .channel = channel, .count = count}, std::move(payload)});
}

Frame Frame::Credit(ChannelId channel, uint32_t credit, uint32_t buffer_bytes) {
  return Sealed({{.kind = FrameKind::kCredit, .channel = channel, .count = credit, .size = buffer_bytes}});
}

Frame Frame::Of(ChannelId channel, Element element, uint32_t backlog) {
  Frame frame{{.kind = FrameKind::kElement,
               .element = element.kind,
               .channel = channel,
               .count = backlog,
               .size = static_cast<uint32_t>(element.batch.size)},
              std::move(element.encoded)};
  if (element.is_rows()) PutRowsTrailer(element, frame.payload);
  if (element.kind == Element::Kind::kWatermark) PutFixed(frame.payload, element.watermark);
  if (element.kind == Element::Kind::kVersionEnd) PutFixed(frame.payload, element.version);
  if (element.kind == Element::Kind::kBarrier) {
    PutFixed(frame.payload, element.barrier.checkpoint);
    PutFixed(frame.payload, element.barrier.last_completed);
    PutFixed(frame.payload, element.barrier.last);
    PutFixed(frame.payload, element.barrier.savepoint);
  }
  return Sealed(std::move(frame));
}

bool Frame::IsIntact() const { return header.checksum == ChecksumOf(*this); }

StatusOr<Element> Frame::ToElement() && {
  Element element{.kind = header.element, .bytes = payload.size()};
  if (element.is_rows()) {
    element.batch.size = header.size;
    element.encoded = std::move(payload);
    if (!TakeRowsTrailer(element)) return Unavailable("a frame of rows is malformed");
    return element;
  }
  ByteReader reader(payload);
  if (element.kind == Element::Kind::kWatermark) element.watermark = reader.Fixed<Millis>();
  if (element.kind == Element::Kind::kVersionEnd) element.version = reader.Fixed<uint64_t>();
  if (element.kind == Element::Kind::kBarrier) {
    element.barrier.checkpoint = reader.Fixed<uint64_t>();
    element.barrier.last_completed = reader.Fixed<uint64_t>();
    element.barrier.last = reader.Fixed<uint8_t>() != 0;
    element.barrier.savepoint = reader.Fixed<uint8_t>() != 0;
  }
  if (element.kind > Element::Kind::kEnd || !reader.ok()) return Unavailable("a frame is malformed");
  return element;
}

}  // namespace weir
