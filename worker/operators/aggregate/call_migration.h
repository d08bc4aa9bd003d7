// Gives the state of an aggregate the calls of an edited job.
#pragma once

#include <span>

#include "weir/v1/migration.pb.h"
#include "worker/operators/aggregate/calls.h"

namespace weir {

// `origins` are as in the message, and have been checked.
struct CallMigration {
  static StatusOr<CallMigration> Make(const v1::StateMigration::CallChange& change, bool retracts);

  // Rewrites the tables of a GroupStore.
  Status Apply(StoredTables& tables) const;

  AggregateCalls before;
  AggregateCalls after;
  std::span<const int32_t> origins;
  bool retracts = false;
};

}  // namespace weir
