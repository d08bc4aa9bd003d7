// The protocol between workers.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/status.h"
#include "worker/network/element.h"

namespace weir {

struct ChannelId {
  // Stands for the job and its attempt, so that a stale worker's frames find no channel.
  uint64_t attempt = 0;
  uint32_t edge = 0;
  uint16_t from = 0;
  // The first of the subtasks that share it.
  uint16_t to = 0;

  friend auto operator<=>(const ChannelId& a, const ChannelId& b) = default;
};

enum class FrameKind : uint8_t {
  // The first frame of the worker that dials: its id, the id that it expects, and under TLS the token, with spaces.
  kHello = 0,
  // Either end of a channel may be deployed first. The sender solicits, and the receiver opens both when
  // it is deployed and when it is solicited. `count` is the initial credit.
  kSolicit = 1,
  kOpen = 2,
  // `count` is the credit, and `size` the bytes that are wanted in a buffer, or 0 for as many as fit.
  kCredit = 3,
  // `count` is the backlog, and `size` the number of rows. After the rows come their runs, the number of those (4
  // bytes), and that of their buffers (2).
  kElement = 4,
};

// As it is on the wire, little-endian. The payload follows.
struct FrameHeader {
  // Each kind has its own, so workers of two releases get as far as knowing who it is that they cannot understand.
  static constexpr uint16_t VersionOf(FrameKind kind) { return kind == FrameKind::kHello ? 1 : 2; }

  uint16_t version = 0;
  FrameKind kind = FrameKind::kHello;
  Element::Kind element = Element::Kind::kRows;
  uint32_t payload_size = 0;
  ChannelId channel;
  uint32_t count = 0;
  uint32_t size = 0;
  // Of the payload and of the fields above.
  uint64_t checksum = 0;
};
static_assert(std::has_unique_object_representations_v<FrameHeader>);

inline constexpr uint32_t kMaxPayloadBytes = uint32_t{1} << 30;

struct Frame {
  static Frame Make(FrameKind kind, ChannelId channel, uint32_t count, std::string payload = {});
  static Frame Credit(ChannelId channel, uint32_t credit, uint32_t buffer_bytes);
  static Frame Of(ChannelId channel, Element element, uint32_t backlog);

  bool IsIntact() const;
  // REQUIRES: it is a kElement.
  StatusOr<Element> ToElement() &&;

  FrameHeader header;
  std::string payload;
};

}  // namespace weir
