#include "coordinator/sources/alignment_relay.h"

namespace weir {

std::vector<std::pair<std::string, v1::Alignment>> AlignmentRelay::OnNews(const std::string& worker,
                                                                          const v1::Alignment& news) {
  Group& group = groups_[news.group()];
  group.heard[worker] = news;
  std::vector<std::pair<std::string, v1::Alignment>> changes;
  for (const std::string& listener : workers_) {
    if (listener == worker) continue;
    v1::Alignment others;
    others.set_group(news.group());
    for (const auto& [speaker, heard] : group.heard) {
      if (speaker == listener) continue;
      if (heard.state_is_large()) others.set_state_is_large(true);
      if (heard.has_watermark() && (!others.has_watermark() || heard.watermark() < others.watermark()))
        others.set_watermark(heard.watermark());
    }
    v1::Alignment& told = group.told[listener];
    if (told.SerializeAsString() != others.SerializeAsString()) changes.emplace_back(listener, told = others);
  }
  return changes;
}

}  // namespace weir
