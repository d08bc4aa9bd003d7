// Which user of this machine is at the other end of a TCP connection. Without credentials, rights rest on that.
#pragma once

#include "common/base/status.h"

namespace weir {

// OK if the other end of the socket belongs to this process's user, to root, or to a member of this process's group,
// or if the process's Security has credentials or is insecure. PermissionDenied if it belongs to someone else, and
// NotFound if nobody on this machine holds it: it is elsewhere, closed, or not yet accepted.
Status CheckPeerUser(int connection);

// The same for the server that has just answered this process on `port`, through a library that hides its sockets.
// One on another machine passes, as only its address can tell who it is.
Status CheckServerUser(int port);

}  // namespace weir
