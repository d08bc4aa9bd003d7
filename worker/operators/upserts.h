#pragma once

#include <cstdint>
#include <vector>

#include "common/connector/sink.h"
#include "common/data/encoding.h"

namespace weir {

// Gives a sink of ChangeMode::kUpsert changes without -U. One is dropped if its key changes again, and otherwise is a
// delete, as when a filter has taken its +U away. REQUIRES: at most one row has each key at any time.
class UpsertFeed {
 public:
  UpsertFeed(SinkWriter& writer, std::vector<uint32_t> key) : writer_(writer), key_(std::move(key)) {}

  Status Write(const Batch& batch);
  // A -U waits for the next batch, which may have its +U, or else for this call.
  Status Flush();

 private:
  bool IsReplacedAtOnce(const Batch& batch, uint32_t row) const;
  // Keeps in `unmatched_` and `waiting_` only the rows whose key has no later change in `batch`.
  void DropSuperseded(const Batch& batch);

  SinkWriter& writer_;
  const std::vector<uint32_t> key_;
  Batch waiting_;
  std::vector<uint32_t> kept_;
  std::vector<uint32_t> unmatched_;
  ByteRows keys_;
  ByteRows waiting_keys_;
};

}  // namespace weir
