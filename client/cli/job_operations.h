// Asks for an operation on a job, and tells how it went.
#pragma once

#include <string>

#include "client/cli/coordinator_client.h"
#include "client/cli/render/result_printer.h"

namespace weir {

// Returns once it is over, or refused.
StatusOr<v1::Operation> Operate(CoordinatorClient& client, const std::string& job_id, v1::OperationRequest request);

// It was not refused, so this is never an error that says so, whatever the cause's code.
Status FailureOf(const v1::Operation& operation);

// For a rescale or an upgrade. `plan` may be null. Gives its failure.
Status ReportMove(CoordinatorClient& client, const std::string& job_id, const v1::Operation& done,
                  const v1::StatePlan* plan, OutputFormat format, Console& console);

// Returns once a job that was just submitted or resumed runs, has finished, or must wait for slots.
Status AwaitStart(CoordinatorClient& client, const v1::JobStatus& before, Console& console);

}  // namespace weir
