#include "common/connector/split.h"

#include "weir/v1/checkpoint.pb.h"

namespace weir {

void SplitToProto(const Split& split, v1::Split* proto) {
  proto->set_id(split.id);
  proto->set_position(split.position);
  proto->set_weight(split.weight);
  proto->set_name(split.name);
  if (split.watermark != kMinTime) proto->set_watermark(split.watermark);
  proto->set_ended(split.ended);
}

Split SplitFromProto(const v1::Split& proto) {
  return {.id = proto.id(),
          .position = proto.position(),
          .weight = proto.weight(),
          .name = proto.name(),
          .watermark = proto.has_watermark() ? proto.watermark() : kMinTime,
          .ended = proto.ended()};
}

}  // namespace weir
