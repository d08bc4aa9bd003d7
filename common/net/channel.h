// The calling side of gRPC, and errors on both sides.
#pragma once

#include <memory>
#include <string>

#include "common/base/status.h"

namespace grpc {
class Channel;
class ChannelCredentials;
class Status;
}  // namespace grpc

namespace weir {

namespace v1 {
class Failure;
}  // namespace v1

// The largest message that is sent or accepted.
inline constexpr int kMaxMessageBytes = 1 << 30;

// Starts gRPC for the life of the process, and sends its log to ours. May be repeated.
void StartGrpc();

// A channel to HOST:PORT or "unix:PATH", with a connection of its own. It connects at the first call,
// never through a proxy, and tries again within half a second for as long as it is used. Over TCP, it
// has the credentials of the process's Security. Any thread may use it. A bad address shows only in its calls' errors.
std::shared_ptr<grpc::Channel> Connect(const std::string& address);

// The same to a server that is not Weir's, at HOST:PORT.
std::shared_ptr<grpc::Channel> ConnectToOther(const std::string& address,
                                              const std::shared_ptr<grpc::ChannelCredentials>& credentials);

Status FromGrpc(const grpc::Status& status);
// Shortens a message that is too long for gRPC's trailers.
grpc::Status ToGrpc(const Status& status);

// Never OK, whatever the code.
Status FromFailure(const v1::Failure& failure);
// Bytes that are not UTF-8, which Protocol Buffers would refuse, become '?'.
v1::Failure ToFailure(const Status& status);

}  // namespace weir
