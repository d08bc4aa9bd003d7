#include "worker/network/connection.h"

#include <netinet/tcp.h>

#include <algorithm>
#include <asio/connect.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>
#include <cerrno>
#include <climits>
#include <memory>
#include <utility>

#include "common/net/local_peer.h"
#include "common/net/security.h"

namespace weir {

using asio::ip::tcp;

namespace {

// The system's defaults would wait for a quarter of an hour, or for hours if nothing is being sent.
std::error_code LimitSilence(tcp::socket& socket, Millis longest) {
  const int longest_ms = static_cast<int>(std::min<Millis>(longest, INT_MAX));
  const int probe_seconds = std::clamp(longest_ms / 4000, 1, 60);
  for (const auto& [option, value] : {std::pair{TCP_KEEPIDLE, probe_seconds}, std::pair{TCP_KEEPINTVL, probe_seconds},
                                      std::pair{TCP_USER_TIMEOUT, longest_ms}}) {
    if (setsockopt(socket.native_handle(), IPPROTO_TCP, option, &value, sizeof(value)) != 0)
      return {errno, std::system_category()};
  }
  return {};
}

}  // namespace

void Connection::Accept() {
  if (tls_ && Security::Current().mutual)
    SSL_set_verify(tls_->native_handle(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  Start(asio::ssl::stream_base::server);
}

void Connection::Start(asio::ssl::stream_base::handshake_type side) {
  std::error_code error;
  socket_.set_option(tcp::no_delay(true), error);
  if (!error) socket_.set_option(tcp::socket::keep_alive(true), error);
  if (!error) error = LimitSilence(socket_, longest_silence_);
  if (!Survives(error)) return;
  if (!tls_) return Flow();
  tls_->async_handshake(side, [self = shared_from_this()](const std::error_code& failure) {
    if (self->Survives(failure)) self->Flow();
  });
}

void Connection::Flow() {
  started_ = true;
  ReadHeader();
  Write();
}

void Connection::Dial(const std::string& address) {
  if (tls_) {
    SSL_set_verify(tls_->native_handle(), SSL_VERIFY_PEER, nullptr);
    WEIR_CHECK(SSL_set1_host(tls_->native_handle(), kDaemonName) == 1);
  }
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const auto resolver = std::make_shared<tcp::resolver>(socket_.get_executor());
  const auto connect = [self = shared_from_this(), resolver](const std::error_code& error,
                                                             const tcp::resolver::results_type& found) {
    if (!self->Survives(error)) return;
    asio::async_connect(self->socket_, found, [self](const std::error_code& failure, const tcp::endpoint& /*chosen*/) {
      if (self->Survives(failure)) self->Start(asio::ssl::stream_base::client);
    });
  };
  resolver->async_resolve(host, address.substr(colon + 1), connect);
}

void Connection::Send(Frame frame) {
  if (closed_) return;
  waiting_.push_back(std::move(frame));
  Write();
}

void Connection::Close() {
  closed_ = true;
  std::error_code ignored;
  socket_.close(ignored);
}

void Connection::Break(const Status& status) {
  if (closed_) return;
  Close();
  handlers_.on_break(*this, status);
}

bool Connection::Survives(const std::error_code& error) {
  if (error) Break(Unavailable("{}", error == asio::error::eof ? "it closed the connection" : error.message()));
  return !closed_;
}

void Connection::ReadHeader() {
  const auto done = [self = shared_from_this()](const std::error_code& error, size_t /*size*/) {
    if (self->Survives(error)) self->ReadPayload();
  };
  WithStream(
      [&](auto& stream) { asio::async_read(stream, asio::buffer(&incoming_.header, sizeof(FrameHeader)), done); });
}

void Connection::ReadPayload() {
  constexpr uint32_t kMaxHelloBytes = 1024;
  // No sooner, as a socket that was dialled has no user until it is accepted. Rows wait for a frame of credit.
  if (!std::exchange(heard_, true)) {
    if (const Status user = CheckPeerUser(socket_.native_handle()); !user.ok()) return Break(user);
  }
  const FrameHeader& header = incoming_.header;
  if (header.version != FrameHeader::kVersion) return Break(Unavailable("it speaks another version of the protocol"));
  if (header.payload_size > (peer_.empty() ? kMaxHelloBytes : kMaxPayloadBytes)) {
    return Break(Unavailable("it sent a frame of {} bytes, which is too large", header.payload_size));
  }
  incoming_.payload.resize(header.payload_size);
  const auto done = [self = shared_from_this()](const std::error_code& error, size_t /*size*/) {
    if (!self->Survives(error)) return;
    if (!self->incoming_.IsIntact()) return self->Break(Unavailable("a frame does not match its checksum"));
    const Status handled = self->handlers_.on_frame(*self, std::exchange(self->incoming_, {}));
    handled.ok() ? self->ReadHeader() : self->Break(handled);
  };
  WithStream([&](auto& stream) { asio::async_read(stream, asio::buffer(incoming_.payload), done); });
}

void Connection::Write() {
  if (!started_ || closed_ || !writing_.empty() || waiting_.empty()) return;
  writing_.swap(waiting_);
  std::vector<asio::const_buffer> buffers;
  for (const Frame& frame : writing_) {
    buffers.emplace_back(&frame.header, sizeof(FrameHeader));
    if (!frame.payload.empty()) buffers.emplace_back(frame.payload.data(), frame.payload.size());
  }
  const auto done = [self = shared_from_this()](const std::error_code& error, size_t /*size*/) {
    self->writing_.clear();
    if (self->Survives(error)) self->Write();
  };
  WithStream([&](auto& stream) { asio::async_write(stream, buffers, done); });
}

}  // namespace weir
