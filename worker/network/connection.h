// Frames over one TCP socket. Only the transport includes this, as Asio is slow to compile.
#pragma once

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ssl/stream.hpp>
#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/mutex.h"
#include "worker/network/frame.h"

namespace weir {

// It reads on one strand and, unless TLS ties the two together, writes on another, so that two threads can serve it.
// Handlers are called on the first, and never from within a call of this class.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  struct Handlers {
    // An error breaks the connection.
    std::function<Status(Connection&, Frame)> on_frame;
    // Called once, unless Close came first.
    std::function<void(Connection&, const Status&)> on_break;
  };

  // The executor for a connection's socket.
  static asio::any_io_executor NewStrand(asio::io_context& io);

  // It breaks if the other machine acknowledges nothing for `longest_silence`. `tls` is null for plain TCP.
  Connection(asio::io_context& io, asio::ip::tcp::socket socket, asio::ssl::context* tls, Millis longest_silence,
             Handlers handlers);

  // These four are thread-safe.
  // For a socket that was accepted.
  void Accept();
  // For a socket that is not open. Frames may be sent meanwhile.
  void Dial(std::string peer, std::string address);
  void Send(Frame frame);
  void Close();

  // These two are for handlers. The worker at the other end. Until it is known, only a small frame is read, and none
  // is written.
  const std::string& peer() const { return peer_; }
  void Identify(std::string peer);

 private:
  void Connect(const std::string& address);
  void Start(asio::ssl::stream_base::handshake_type side);
  void Flow();
  void Break(const Status& status);
  // Breaks the connection if there is an error.
  bool Survives(const std::error_code& error);
  void Read(asio::mutable_buffer into, void (Connection::*next)());
  void ReadHeader();
  void ReadPayload();
  void Deliver();
  void StartWriting();
  // On the writing strand.
  void Write();
  // From any thread.
  void BreakFromWriter(const std::error_code& error);

  const asio::any_io_executor reading_strand_;
  const asio::any_io_executor writing_strand_;
  const Millis longest_silence_;
  const Handlers handlers_;
  std::atomic<bool> closed_ = false;

  // For the reading strand.
  asio::ip::tcp::socket socket_;
  std::optional<asio::ssl::stream<asio::ip::tcp::socket&>> tls_;
  std::string peer_;
  bool heard_ = false;
  Frame incoming_;

  // For the writing strand. Asio lets only one thread use a socket, so without TLS this is a duplicate of it.
  asio::ip::tcp::socket outlet_;
  std::vector<Frame> writing_;

  Mutex mutex_;
  std::vector<Frame> waiting_ ABSL_GUARDED_BY(mutex_);
  // No call of Write is to come, so the next frame must make one.
  bool writer_rests_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir
