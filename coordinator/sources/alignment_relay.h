#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weir/v1/worker.pb.h"

namespace weir {

// Tells each worker of an attempt how far the readers of all others are. See worker/source/source_alignment.h.
class AlignmentRelay {
 public:
  explicit AlignmentRelay(std::set<std::string> workers) : workers_(std::move(workers)) {}

  // Gives the workers for which that has changed, each with its news.
  std::vector<std::pair<std::string, v1::Alignment>> OnNews(const std::string& worker, const v1::Alignment& news);

 private:
  // By worker.
  struct Group {
    std::map<std::string, v1::Alignment> heard;
    std::map<std::string, v1::Alignment> told;
  };

  std::set<std::string> workers_;
  std::map<uint32_t, Group> groups_;
};

}  // namespace weir
