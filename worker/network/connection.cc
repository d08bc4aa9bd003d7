#include "worker/network/connection.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <asio/connect.hpp>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/strand.hpp>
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

asio::any_io_executor Connection::NewStrand(asio::io_context& io) { return asio::make_strand(io); }

Connection::Connection(asio::io_context& io, tcp::socket socket, asio::ssl::context* tls, Millis longest_silence,
                       Handlers handlers)
    : reading_strand_(socket.get_executor()),
      writing_strand_(tls != nullptr ? reading_strand_ : NewStrand(io)),
      longest_silence_(longest_silence),
      handlers_(std::move(handlers)),
      socket_(std::move(socket)),
      outlet_(writing_strand_) {
  if (tls != nullptr) tls_.emplace(socket_, *tls);
}

void Connection::Accept() {
  if (tls_ && Security::Current().mutual)
    SSL_set_verify(tls_->native_handle(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  asio::post(reading_strand_, [self = shared_from_this()] { self->Start(asio::ssl::stream_base::server); });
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
  ReadHeader();
  if (!peer_.empty()) StartWriting();
}

void Connection::Identify(std::string peer) {
  peer_ = std::move(peer);
  StartWriting();
}

void Connection::Dial(std::string peer, std::string address) {
  peer_ = std::move(peer);
  asio::post(reading_strand_, [self = shared_from_this(), address = std::move(address)] { self->Connect(address); });
}

void Connection::Connect(const std::string& address) {
  if (tls_) {
    SSL_set_verify(tls_->native_handle(), SSL_VERIFY_PEER, nullptr);
    WEIR_CHECK(SSL_set1_host(tls_->native_handle(), kDaemonName) == 1);
  }
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const auto resolver = std::make_shared<tcp::resolver>(reading_strand_);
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
  MutexLock lock(mutex_);
  waiting_.push_back(std::move(frame));
  if (!std::exchange(writer_rests_, false)) return;
  lock.Unlock();
  asio::post(writing_strand_, [self = shared_from_this()] { self->Write(); });
}

// The duplicate goes first, as Asio counts on closing a socket of its own making to end the events of it.
void Connection::Close() {
  closed_ = true;
  asio::post(writing_strand_, [self = shared_from_this()] {
    std::error_code ignored;
    self->outlet_.close(ignored);
    asio::post(self->reading_strand_, [self, ignored]() mutable { self->socket_.close(ignored); });
  });
}

void Connection::Break(const Status& status) {
  if (closed_.exchange(true)) return;
  Close();
  handlers_.on_break(*this, status);
}

bool Connection::Survives(const std::error_code& error) {
  if (error) Break(Unavailable("{}", error == asio::error::eof ? "it closed the connection" : error.message()));
  return !closed_;
}

void Connection::Read(asio::mutable_buffer into, void (Connection::*next)()) {
  const auto done = [self = shared_from_this(), next](const std::error_code& error, size_t /*size*/) {
    if (self->Survives(error)) std::invoke(next, *self);
  };
  tls_ ? asio::async_read(*tls_, into, done) : asio::async_read(socket_, into, done);
}

void Connection::ReadHeader() { Read(asio::buffer(&incoming_.header, sizeof(FrameHeader)), &Connection::ReadPayload); }

void Connection::ReadPayload() {
  constexpr uint32_t kMaxHelloBytes = 1024;
  // No sooner, as a socket that was dialled has no user until it is accepted. Rows wait for a frame of credit.
  if (!std::exchange(heard_, true)) {
    if (const Status user = CheckPeerUser(socket_.native_handle()); !user.ok()) return Break(user);
  }
  const FrameHeader& header = incoming_.header;
  if (header.version != FrameHeader::VersionOf(header.kind))
    return Break(Unavailable("it speaks another version of the protocol"));
  if (header.payload_size > (peer_.empty() ? kMaxHelloBytes : kMaxPayloadBytes)) {
    return Break(Unavailable("it sent a frame of {} bytes, which is too large", header.payload_size));
  }
  if (header.payload_size == 0) return Deliver();
  incoming_.payload.resize(header.payload_size);
  Read(asio::buffer(incoming_.payload), &Connection::Deliver);
}

void Connection::Deliver() {
  if (!incoming_.IsIntact()) return Break(Unavailable("a frame does not match its checksum"));
  const Status handled = handlers_.on_frame(*this, std::exchange(incoming_, {}));
  handled.ok() ? ReadHeader() : Break(handled);
}

void Connection::StartWriting() {
  if (tls_) return asio::post(writing_strand_, [self = shared_from_this()] { self->Write(); });
  std::error_code error;
  const tcp protocol = socket_.local_endpoint(error).protocol();
  const int duplicate = fcntl(socket_.native_handle(), F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0) return BreakFromWriter({errno, std::system_category()});
  asio::post(writing_strand_, [self = shared_from_this(), protocol, duplicate, error]() mutable {
    if (!error && !self->closed_) self->outlet_.assign(protocol, duplicate, error);
    if (self->outlet_.is_open()) return self->Write();
    ::close(duplicate);
    self->BreakFromWriter(error);
  });
}

void Connection::Write() {
  if (closed_) return;
  {
    const MutexLock lock(mutex_);
    writer_rests_ = waiting_.empty();
    writing_.swap(waiting_);
  }
  if (writing_.empty()) return;
  std::vector<asio::const_buffer> buffers;
  for (const Frame& frame : writing_) {
    buffers.emplace_back(&frame.header, sizeof(FrameHeader));
    if (!frame.payload.empty()) buffers.emplace_back(frame.payload.data(), frame.payload.size());
  }
  const auto done = [self = shared_from_this()](const std::error_code& error, size_t /*size*/) {
    self->writing_.clear();
    error ? self->BreakFromWriter(error) : self->Write();
  };
  tls_ ? asio::async_write(*tls_, buffers, done) : asio::async_write(outlet_, buffers, done);
}

void Connection::BreakFromWriter(const std::error_code& error) {
  asio::post(reading_strand_, [self = shared_from_this(), error] { self->Survives(error); });
}

}  // namespace weir
