#include "worker/network/transport.h"

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "common/base/log.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/certificates.h"
#include "common/net/listening_socket.h"
#include "worker/network/connection.h"
#include "worker/network/io_threads.h"

namespace weir {
namespace {

using asio::ip::tcp;

// Locks are taken in this order: the transport's, an end's, and those of gates and channels. So neither of the last
// two calls the transport under its own.
class TcpTransport final : public Transport {
 public:
  Status Bind(const std::string& host, int port, size_t threads) {
    if (const std::optional<Credentials>& credentials = Security::Current().credentials) {
      WEIR_RETURN_IF_ERROR(InstallCertificates(*credentials, tls_.emplace(asio::ssl::context::tlsv13).native_handle()));
    }
    const bool is_v6 = host.find(':') != std::string::npos;
    WEIR_ASSIGN_OR_RETURN(ListeningSocket socket,
                          ListeningSocket::Open(fmt::format("{}:{}", is_v6 ? "[" + host + "]" : host, port)));
    address_ = socket.address();
    std::error_code error;
    acceptor_.assign(socket.family() == AF_INET6 ? tcp::v6() : tcp::v4(), socket.Release(), error);
    if (error) return Unavailable("cannot listen on {}: {}", address_, error.message());
    Accept();
    threads_.emplace(io_, threads);
    return OkStatus();
  }

  const std::string& address() const override { return address_; }
  uint32_t connection_count() const override { return connection_count_; }

  void Become(const std::string& worker_id) override {
    const MutexLock lock(mutex_);
    while (!peers_.empty()) Drop(std::string(peers_.begin()->first), Unavailable("this worker left the cluster"));
    id_ = worker_id;
  }

  void SetLongestSilence(Millis silence) override {
    const MutexLock lock(mutex_);
    longest_silence_ = silence;
  }

  void AddOutput(const PeerAddress& peer, ChannelId id, OutputChannel& channel) override {
    const MutexLock lock(mutex_);
    ends_[id] = std::make_shared<End>(peer.worker_id, &channel, nullptr, 0);
    Reach(peer).Send(Frame::Make(FrameKind::kSolicit, id, 0));
  }

  void AddInput(const PeerAddress& peer, ChannelId id, InputGate& gate, size_t channel) override {
    const MutexLock lock(mutex_);
    ends_[id] = std::make_shared<End>(peer.worker_id, nullptr, &gate, channel);
    Reach(peer).Send(Frame::Make(FrameKind::kOpen, id, gate.initial_credit(channel)));
  }

  void Grant(ChannelId id, uint32_t credit) override {
    const MutexLock lock(mutex_);
    if (const auto end = ends_.find(id); end != ends_.end())
      peers_[end->second->peer].Send(Frame::Credit(id, credit, end->second->gate->buffer_bytes()));
  }

  void Remove(uint64_t attempt) override {
    const MutexLock lock(mutex_);
    std::erase_if(ends_, [&](const auto& entry) {
      if (entry.first.attempt == attempt) entry.second->Retire();
      return entry.first.attempt == attempt;
    });
    for (auto& [id, peer] : peers_) {
      std::erase_if(peer.early, [&](const Frame& frame) { return frame.header.channel.attempt == attempt; });
    }
    std::erase_if(peers_, [](const auto& entry) { return !entry.second.connection && entry.second.early.empty(); });
  }

 private:
  struct Peer {
    void Send(Frame frame) { connection ? connection->Send(std::move(frame)) : early.push_back(std::move(frame)); }

    std::shared_ptr<Connection> connection;
    // What waits for the other worker to dial.
    std::vector<Frame> early;
  };

  // This worker's end of a channel: an output, or a channel of a gate. Its own lock lets threads deliver side by side.
  struct End {
    End(std::string peer, OutputChannel* output, InputGate* gate, size_t channel)
        : peer(std::move(peer)), output(output), gate(gate), channel(channel) {}

    // Waits for a frame that is being delivered, and lets no more be.
    void Retire() {
      const MutexLock lock(mutex);
      retired = true;
    }

    const std::string peer;
    OutputChannel* const output;
    InputGate* const gate;
    const size_t channel;
    Mutex mutex;
    bool retired ABSL_GUARDED_BY(mutex) = false;
  };

  std::shared_ptr<Connection> NewConnection(tcp::socket socket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return std::make_shared<Connection>(
        io_, std::move(socket), tls_ ? &*tls_ : nullptr, longest_silence_,
        Connection::Handlers{[this](Connection& from, Frame frame) {
                               return from.peer().empty() ? Greet(from, frame) : Dispatch(from, std::move(frame));
                             },
                             [this](Connection& from, const Status& cause) { OnBreak(from, cause); }});
  }

  void Accept() {
    acceptor_.async_accept(Connection::NewStrand(io_), [this](const std::error_code& error, tcp::socket socket) {
      if (!error) {
        Admit(std::move(socket));
        return Accept();
      }
      // Such as too many open files, which would come again at once.
      LogWarning("cannot accept a connection on {}: {}", address_, error.message());
      accept_pause_.expires_after(std::chrono::seconds(1));
      accept_pause_.async_wait([this](const std::error_code& /*error*/) { Accept(); });
    });
  }

  void Admit(tcp::socket socket) {
    const MutexLock lock(mutex_);
    if (const size_t open = strangers_.size() + connection_count_; open >= Security::Current().max_connections)
      return WarnOfRefusal(address_, fmt::format("{} are open; see {}", open, opt::kMaxConnections.key));
    const std::shared_ptr<Connection> connection = NewConnection(std::move(socket));
    asio::steady_timer& patience =
        strangers_.try_emplace(connection.get(), io_, std::chrono::seconds(kHandshakeSeconds)).first->second;
    patience.async_wait([this, connection](const std::error_code& /*error*/) {
      const MutexLock expiring(mutex_);
      if (strangers_.erase(connection.get()) > 0) connection->Close();
    });
    connection->Accept();
  }

  // Of two workers, the one with the lower id dials.
  Peer& Reach(const PeerAddress& address) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Peer& peer = peers_[address.worker_id];
    if (!peer.connection && id_ < address.worker_id) {
      peer.connection = NewConnection(tcp::socket(Connection::NewStrand(io_)));
      const std::string token = tls_ ? " " + Security::Current().credentials->token : "";
      peer.connection->Send(Frame::Make(FrameKind::kHello, {}, 0, id_ + " " + address.worker_id + token));
      peer.connection->Dial(address.worker_id, address.address);
      ++connection_count_;
    }
    return peer;
  }

  Status Greet(Connection& connection, const Frame& frame) {
    const std::vector<std::string_view> words = SplitText(frame.payload, ' ');
    if (tls_ && (words.size() != 3 || Security::Current().credentials->RightsOf(words[2]) != Rights::kAll))
      return Unavailable("its token is not this cluster's");
    const MutexLock lock(mutex_);
    if (frame.header.kind != FrameKind::kHello || words.size() < 2 || words[0].empty() || words[1] != id_)
      return Unavailable("it was not meant for this worker");
    if (strangers_.erase(&connection) == 0) return Unavailable("its hello came too late");
    const std::string peer_id(words[0]);
    if (peers_[peer_id].connection) Drop(peer_id, Unavailable("it dialled again"));
    Peer& peer = peers_[peer_id];
    connection.Identify(peer_id);
    peer.connection = connection.shared_from_this();
    ++connection_count_;
    for (Frame& early : std::exchange(peer.early, {})) connection.Send(std::move(early));
    return OkStatus();
  }

  std::shared_ptr<End> FindEnd(ChannelId id) {
    const MutexLock lock(mutex_);
    const auto found = ends_.find(id);
    return found != ends_.end() ? found->second : nullptr;
  }

  // A frame for a channel that is not here belongs to an attempt that is over, or not yet deployed.
  Status Dispatch(Connection& from, Frame frame) {
    const std::shared_ptr<End> end = FindEnd(frame.header.channel);
    if (!end || end->peer != from.peer()) return OkStatus();
    const MutexLock lock(end->mutex);
    if (end->retired) return OkStatus();
    if (end->gate != nullptr) return DeliverToGate(from, std::move(frame), *end->gate, end->channel);
    const FrameHeader& header = frame.header;
    if (header.kind == FrameKind::kOpen) end->output->Open(SenderOver(from, header.channel), header.count);
    if (header.kind == FrameKind::kCredit) {
      end->output->SetBufferBytes(header.size);
      end->output->AddCredit(header.count);
    }
    return OkStatus();
  }

  static Status DeliverToGate(Connection& from, Frame frame, InputGate& gate, size_t channel) {
    const FrameHeader header = frame.header;
    if (header.kind == FrameKind::kSolicit)
      from.Send(Frame::Make(FrameKind::kOpen, header.channel, gate.initial_credit(channel)));
    if (header.kind != FrameKind::kElement) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(Element element, std::move(frame).ToElement());
    const uint32_t credit = gate.Receive(channel, std::move(element), header.count);
    if (credit > 0) from.Send(Frame::Credit(header.channel, credit, gate.buffer_bytes()));
    return OkStatus();
  }

  // A channel fails with its connection, so it never needs another.
  static OutputChannel::Receiver SenderOver(Connection& connection, ChannelId id) {
    return [way = connection.weak_from_this(), id](Element element, uint32_t backlog) -> uint32_t {
      if (const std::shared_ptr<Connection> open = way.lock()) open->Send(Frame::Of(id, std::move(element), backlog));
      return 0;
    };
  }

  void OnBreak(Connection& connection, const Status& cause) {
    const MutexLock lock(mutex_);
    if (strangers_.erase(&connection) > 0) return WarnOfRefusal(address_, Message(cause));
    const auto peer = peers_.find(connection.peer());
    if (peer != peers_.end() && peer->second.connection.get() == &connection) Drop(connection.peer(), cause);
  }

  void Drop(const std::string& peer_id, const Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Status error = Unavailable("lost the connection to worker {}: {}", peer_id, Message(cause));
    std::erase_if(ends_, [&](const auto& entry) {
      End& end = *entry.second;
      if (end.peer != peer_id) return false;
      end.Retire();
      end.gate != nullptr ? end.gate->Fail(error) : end.output->Fail(error);
      return true;
    });
    if (const auto peer = peers_.extract(peer_id); peer && peer.mapped().connection) {
      peer.mapped().connection->Close();
      --connection_count_;
    }
  }

  std::optional<asio::ssl::context> tls_;
  asio::io_context io_;
  // These two are used by one handler after another.
  tcp::acceptor acceptor_{io_};
  asio::steady_timer accept_pause_{io_};
  std::string address_;
  std::atomic<uint32_t> connection_count_ = 0;

  Mutex mutex_;
  std::string id_ ABSL_GUARDED_BY(mutex_);
  Millis longest_silence_ ABSL_GUARDED_BY(mutex_) = 10'000;
  // Accepted connections that have yet to say hello, and the time that they have for it.
  std::map<Connection*, asio::steady_timer> strangers_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Peer> peers_ ABSL_GUARDED_BY(mutex_);
  std::map<ChannelId, std::shared_ptr<End>> ends_ ABSL_GUARDED_BY(mutex_);
  // Last, as they use the members above.
  std::optional<IoThreads> threads_;
};

}  // namespace

StatusOr<std::unique_ptr<Transport>> Transport::Listen(const std::string& host, int port, size_t threads) {
  auto transport = std::make_unique<TcpTransport>();
  WEIR_RETURN_IF_ERROR(transport->Bind(host, port, threads));
  return transport;
}

}  // namespace weir
