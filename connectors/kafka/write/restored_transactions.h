// What becomes of the transactions that a restored checkpoint holds.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "connectors/kafka/write/producer.h"
#include "connectors/kafka/write/transaction_log.h"

namespace weir {

// Transactions that were not sent, as they hold messages to put aside or follow one that does. They are to be written
// anew, so that the next checkpoint covers both what is sent and what is put aside.
struct UnsentTransactions {
  std::vector<PendingTransaction> transactions;
  // If some are of the subtask's own id, its marker must stay here until that checkpoint is complete.
  std::optional<int64_t> marker;
};

// Commits what `request.restored` leaves to this subtask, whatever the table now guarantees. `own` has the subtask's
// TransactionalId and is fenced, or else is null.
StatusOr<UnsentTransactions> SettleRestored(const KafkaTable& table, const WriteRequest& request, KafkaProducer* own);

}  // namespace weir
