#include "worker/network/transport.h"

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <map>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/log.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/certificates.h"
#include "common/net/listening_socket.h"
#include "worker/network/connection.h"

namespace weir {
namespace {

using asio::ip::tcp;

// All members but the count are for the thread that runs `io_`.
class TcpTransport final : public Transport {
 public:
  ~TcpTransport() override {
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  Status Bind(const std::string& host, int port) {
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
    thread_ = std::thread([this] { io_.run(); });
    return OkStatus();
  }

  const std::string& address() const override { return address_; }
  uint32_t connection_count() const override { return connection_count_; }

  void Become(const std::string& worker_id) override {
    RunAndWait([&] {
      while (!peers_.empty()) Drop(std::string(peers_.begin()->first), Unavailable("this worker left the cluster"));
      id_ = worker_id;
    });
  }

  void SetLongestSilence(Millis silence) override {
    Post([this, silence] { longest_silence_ = silence; });
  }

  void AddOutput(const PeerAddress& peer, ChannelId id, OutputChannel& channel) override {
    Post([this, peer, id, &channel] {
      outputs_[id] = {peer.worker_id, &channel};
      Reach(peer).Send(Frame::Make(FrameKind::kSolicit, id, 0));
    });
  }

  void AddInput(const PeerAddress& peer, ChannelId id, InputGate& gate, size_t channel) override {
    Post([this, peer, id, &gate, channel] {
      inputs_[id] = {peer.worker_id, &gate, channel};
      Reach(peer).Send(Frame::Make(FrameKind::kOpen, id, gate.initial_credit(channel)));
    });
  }

  void Grant(ChannelId id, uint32_t credit) override {
    Post([this, id, credit] {
      if (const auto input = inputs_.find(id); input != inputs_.end())
        peers_[input->second.peer].Send(Frame::Credit(id, credit, input->second.gate->buffer_bytes()));
    });
  }

  void Remove(uint64_t attempt) override {
    RunAndWait([&] {
      std::erase_if(inputs_, [&](const auto& entry) { return entry.first.attempt == attempt; });
      std::erase_if(outputs_, [&](const auto& entry) { return entry.first.attempt == attempt; });
      for (auto& [id, peer] : peers_) {
        std::erase_if(peer.early, [&](const Frame& frame) { return frame.header.channel.attempt == attempt; });
      }
      std::erase_if(peers_, [](const auto& entry) { return !entry.second.connection && entry.second.early.empty(); });
    });
  }

 private:
  struct Peer {
    void Send(Frame frame) { connection ? connection->Send(std::move(frame)) : early.push_back(std::move(frame)); }

    std::shared_ptr<Connection> connection;
    // What waits for the other worker to dial.
    std::vector<Frame> early;
  };
  struct RemoteInput {
    std::string peer;
    InputGate* gate;
    size_t channel;
  };
  struct RemoteOutput {
    std::string peer;
    OutputChannel* channel;
  };

  void Post(std::function<void()> work) { asio::post(io_, std::move(work)); }

  void RunAndWait(const std::function<void()>& work) {
    const auto done = std::make_shared<std::promise<void>>();
    const std::future<void> future = done->get_future();
    Post([&work, done] {
      work();
      done->set_value();
    });
    future.wait();
  }

  std::shared_ptr<Connection> NewConnection(tcp::socket socket) {
    return std::make_shared<Connection>(
        std::move(socket), tls_ ? &*tls_ : nullptr, longest_silence_,
        Connection::Handlers{[this](Connection& from, Frame frame) {
                               return from.peer().empty() ? Greet(from, frame) : Dispatch(from, std::move(frame));
                             },
                             [this](Connection& from, const Status& cause) {
                               if (!from.peer().empty()) return Drop(from.peer(), cause);
                               strangers_.erase(&from);
                               WarnOfRefusal(address_, Message(cause));
                             }});
  }

  void Accept() {
    acceptor_.async_accept([this](const std::error_code& error, tcp::socket socket) {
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
    if (const size_t open = strangers_.size() + connection_count_; open >= Security::Current().max_connections)
      return WarnOfRefusal(address_, fmt::format("{} are open; see {}", open, opt::kMaxConnections.key));
    const std::shared_ptr<Connection> connection = NewConnection(std::move(socket));
    asio::steady_timer& patience =
        strangers_.try_emplace(connection.get(), io_, std::chrono::seconds(kHandshakeSeconds)).first->second;
    patience.async_wait([this, connection](const std::error_code& /*error*/) {
      if (strangers_.erase(connection.get()) > 0) connection->Close();
    });
    connection->Accept();
  }

  // Of two workers, the one with the lower id dials.
  Peer& Reach(const PeerAddress& address) {
    Peer& peer = peers_[address.worker_id];
    if (!peer.connection && id_ < address.worker_id) {
      peer.connection = NewConnection(tcp::socket(io_));
      peer.connection->set_peer(address.worker_id);
      const std::string token = tls_ ? " " + Security::Current().credentials->token : "";
      peer.connection->Send(Frame::Make(FrameKind::kHello, {}, 0, id_ + " " + address.worker_id + token));
      peer.connection->Dial(address.address);
      ++connection_count_;
    }
    return peer;
  }

  Status Greet(Connection& connection, const Frame& frame) {
    const std::vector<std::string_view> words = SplitText(frame.payload, ' ');
    if (tls_ && (words.size() != 3 || Security::Current().credentials->RightsOf(words[2]) != Rights::kAll))
      return Unavailable("its token is not this cluster's");
    if (frame.header.kind != FrameKind::kHello || words.size() < 2 || words[0].empty() || words[1] != id_)
      return Unavailable("it was not meant for this worker");
    strangers_.erase(&connection);
    const std::string peer_id(words[0]);
    if (peers_[peer_id].connection) Drop(peer_id, Unavailable("it dialled again"));
    Peer& peer = peers_[peer_id];
    connection.set_peer(peer_id);
    peer.connection = connection.shared_from_this();
    ++connection_count_;
    for (Frame& early : std::exchange(peer.early, {})) connection.Send(std::move(early));
    return OkStatus();
  }

  // A frame for a channel that is not here belongs to an attempt that is over, or not yet deployed.
  Status Dispatch(Connection& from, Frame frame) {
    const FrameHeader header = frame.header;
    const ChannelId id = header.channel;
    if (const auto found = outputs_.find(id); found != outputs_.end() && found->second.peer == from.peer()) {
      if (header.kind == FrameKind::kOpen) found->second.channel->Open(SenderFor(id), header.count);
      if (header.kind == FrameKind::kCredit) {
        found->second.channel->SetBufferBytes(header.size);
        found->second.channel->AddCredit(header.count);
      }
    }
    const auto found = inputs_.find(id);
    if (found == inputs_.end() || found->second.peer != from.peer()) return OkStatus();
    const RemoteInput& input = found->second;
    if (header.kind == FrameKind::kSolicit)
      from.Send(Frame::Make(FrameKind::kOpen, id, input.gate->initial_credit(input.channel)));
    if (header.kind != FrameKind::kElement) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(Element element, std::move(frame).ToElement());
    const uint32_t credit = input.gate->Receive(input.channel, std::move(element), header.count);
    if (credit > 0) from.Send(Frame::Credit(id, credit, input.gate->buffer_bytes()));
    return OkStatus();
  }

  OutputChannel::Receiver SenderFor(ChannelId id) {
    return [this, id](Element element, uint32_t backlog) -> uint32_t {
      Post([this, id, frame = Frame::Of(id, std::move(element), backlog)]() mutable {
        if (const auto output = outputs_.find(id); output != outputs_.end())
          peers_[output->second.peer].Send(std::move(frame));
      });
      return 0;
    };
  }

  void Drop(const std::string& peer_id, const Status& cause) {
    const Status error = Unavailable("lost the connection to worker {}: {}", peer_id, Message(cause));
    std::erase_if(inputs_, [&](const auto& entry) {
      if (entry.second.peer == peer_id) entry.second.gate->Fail(error);
      return entry.second.peer == peer_id;
    });
    std::erase_if(outputs_, [&](const auto& entry) {
      if (entry.second.peer == peer_id) entry.second.channel->Fail(error);
      return entry.second.peer == peer_id;
    });
    if (const auto peer = peers_.extract(peer_id); peer && peer.mapped().connection) {
      peer.mapped().connection->Close();
      --connection_count_;
    }
  }

  std::optional<asio::ssl::context> tls_;
  // With a concurrency hint of 1, what its own thread posts could be overtaken by later posts of others.
  asio::io_context io_;
  tcp::acceptor acceptor_{io_};
  asio::steady_timer accept_pause_{io_};
  std::string address_;
  std::string id_;
  Millis longest_silence_ = 10'000;
  // Accepted connections that have yet to say hello, and the time that they have for it.
  std::map<Connection*, asio::steady_timer> strangers_;
  std::map<std::string, Peer> peers_;
  std::map<ChannelId, RemoteInput> inputs_;
  std::map<ChannelId, RemoteOutput> outputs_;
  std::atomic<uint32_t> connection_count_ = 0;
  std::thread thread_;
};

}  // namespace

StatusOr<std::unique_ptr<Transport>> Transport::Listen(const std::string& host, int port) {
  auto transport = std::make_unique<TcpTransport>();
  WEIR_RETURN_IF_ERROR(transport->Bind(host, port));
  return transport;
}

}  // namespace weir
