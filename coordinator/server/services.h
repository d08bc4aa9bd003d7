// The coordinator's gRPC services. The shell must outlive them.
#pragma once

#include <memory>

#include "coordinator/server/shell.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace weir {

// weir.v1.Coordinator.
std::shared_ptr<grpc::Service> MakeClientService(Shell& shell);
// weir.v1.WorkerGateway.
std::shared_ptr<grpc::Service> MakeWorkerGateway(Shell& shell);

}  // namespace weir
