// How far the sources of a backfill read in one attempt: exactly as far as the job's had at one of its checkpoints.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "weir/v1/checkpoint.pb.h"
#include "weir/v1/worker.pb.h"

namespace weir {

struct Round {
  struct Source {
    // These two are only for one that replays history.
    std::string origin;
    v1::ReplayGoal goal;
    v1::ReaderOrders::Round orders;
  };

  // By uid.
  std::map<std::string, Source> sources;
};

}  // namespace weir
