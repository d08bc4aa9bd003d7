#include "common/connector/stand_in.h"

#include <map>

#include "common/base/strings.h"

namespace weir {
namespace {

struct Registry {
  Mutex mutex;
  std::map<std::string, std::weak_ptr<StandIn>> by_id ABSL_GUARDED_BY(mutex);
};

Registry& StandIns() {
  static Registry registry;
  return registry;
}

}  // namespace

StandIn::StandIn(Supply supply) : id_(RandomHex(16)), supply_(std::move(supply)) {}

std::shared_ptr<StandIn> StandIn::Make(Supply supply) {
  std::shared_ptr<StandIn> made(new StandIn(std::move(supply)));
  Registry& registry = StandIns();
  const MutexLock lock(registry.mutex);
  registry.by_id[made->id()] = made;
  return made;
}

StatusOr<std::shared_ptr<StandIn>> StandIn::Find(const std::string& id) {
  Registry& registry = StandIns();
  const MutexLock lock(registry.mutex);
  const auto known = registry.by_id.find(id);
  if (std::shared_ptr<StandIn> found = known != registry.by_id.end() ? known->second.lock() : nullptr) return found;
  return InvalidArgument("only `weir test` makes tables of the connector '{}'", kStandInConnector);
}

void StandIn::AddWritten(Batch changes) {
  const MutexLock lock(mutex_);
  written_.push_back(std::move(changes));
}

std::vector<Batch> StandIn::written() const {
  const MutexLock lock(mutex_);
  return written_;
}

}  // namespace weir
