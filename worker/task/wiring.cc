#include "worker/task/wiring.h"

#include <algorithm>
#include <utility>

#include "common/base/bytes.h"

namespace weir {
namespace {

// A junction costs each row one more copy, which is not worth it for a few channels.
bool NeedsJunction(size_t senders, size_t readers) { return std::min(senders, readers) > 2 && senders * readers > 16; }

uint64_t TokenOf(const v1::Attempt& attempt) {
  return HashBytes(fmt::format("{} {} {}", attempt.job_id(), attempt.number(), attempt.pipeline()));
}

}  // namespace

Wiring::Wiring(const v1::Deploy& plan, const SlotMap& slots, std::string worker_id, Transport* transport)
    : plan_(plan),
      slots_(slots),
      worker_id_(std::move(worker_id)),
      transport_(transport),
      token_(TokenOf(plan.attempt())) {}

PeerAddress Wiring::WorkerOf(uint32_t vertex, uint32_t subtask) const {
  const v1::Deploy::Slot& slot = plan_.slots(slots_.SlotOf(vertex, subtask));
  return {slot.worker_id(), slot.data_address()};
}

bool Wiring::IsHere(uint32_t vertex, uint32_t subtask) const {
  return plan_.slots(slots_.SlotOf(vertex, subtask)).worker_id() == worker_id_;
}

std::vector<Wiring::Bundle> Wiring::BundlesOf(int index, int input) const {
  const v1::Operator& receiver = plan_.graph().operators(index);
  const v1::Edge& edge = receiver.inputs(input);
  const uint32_t from = plan_.graph().operators(edge.from()).vertex();
  const uint32_t to = receiver.vertex();
  if (from == to) return {};
  std::map<std::string, std::vector<uint32_t>> by_worker;
  for (uint32_t reader = 0; reader < slots_.subtasks(to); ++reader)
    by_worker[WorkerOf(to, reader).worker_id].push_back(reader);

  const uint32_t senders = slots_.subtasks(from);
  std::vector<Bundle> bundles;
  for (const auto& [worker, readers] : by_worker) {
    if (edge.partitioning() == v1::Edge::FORWARD) {
      for (const uint32_t reader : readers) bundles.push_back({from, to, reader, reader + 1, {reader}});
    } else if (NeedsJunction(senders, readers.size())) {
      bundles.push_back({from, to, 0, senders, readers});
    } else {
      for (const uint32_t reader : readers) bundles.push_back({from, to, 0, senders, {reader}});
    }
  }
  return bundles;
}

Status Wiring::Reserve(BufferPool& memory) {
  int64_t ends = 0;
  for (int index = 0; index < plan_.graph().operators_size(); ++index) {
    for (int input = 0; input < plan_.graph().operators(index).inputs_size(); ++input) {
      for (const Bundle& bundle : BundlesOf(index, input)) {
        if (IsHere(bundle.to_vertex, bundle.readers.front())) ends += bundle.end_sender - bundle.first_sender;
        for (uint32_t sender = bundle.first_sender; sender < bundle.end_sender; ++sender)
          ends += IsHere(bundle.from_vertex, sender) ? 1 : 0;
      }
    }
  }
  WEIR_ASSIGN_OR_RETURN(buffers_, memory.Reserve(ends));
  return OkStatus();
}

Wiring::Outputs Wiring::Connect(int index, int input, const Traffic& traffic, std::span<InputGate* const> gates) {
  const bool is_forward = plan_.graph().operators(index).inputs(input).partitioning() == v1::Edge::FORWARD;
  const uint32_t edge = edge_count_++;
  Outputs outputs;
  for (const Bundle& bundle : BundlesOf(index, input)) {
    InputGate* gate = gates[bundle.readers.front()];
    if (gate != nullptr && bundle.readers.size() > 1) {
      std::vector<InputGate*> readers;
      readers.reserve(bundle.readers.size());
      for (const uint32_t reader : bundle.readers) readers.push_back(gates[reader]);
      gate =
          &junctions_
               .emplace_back(*buffers_, bundle.end_sender, readers, traffic.row_type, traffic.barriers, traffic.awaited)
               .gate();
    }
    for (uint32_t sender = bundle.first_sender; sender < bundle.end_sender; ++sender) {
      const ChannelId id = {token_, edge, static_cast<uint16_t>(sender), static_cast<uint16_t>(bundle.readers.front())};
      OutputChannel* const output = AddChannel(id, bundle, traffic, gate);
      if (output == nullptr) continue;
      std::vector<OutputChannel*>& channels = outputs[sender];
      channels.resize(is_forward ? 1 : gates.size());
      for (const uint32_t reader : bundle.readers) channels[is_forward ? 0 : reader] = output;
    }
  }
  return outputs;
}

OutputChannel* Wiring::AddChannel(ChannelId id, const Bundle& bundle, const Traffic& traffic, InputGate* gate) {
  OutputChannel* const output = IsHere(bundle.from_vertex, id.from)
                                    ? &outputs_.emplace_back(*buffers_, /*remote=*/gate == nullptr, traffic.barriers)
                                    : nullptr;
  if (gate == nullptr) {
    if (output == nullptr) return nullptr;
    openers_.emplace_back(
        [=, this, peer = WorkerOf(bundle.to_vertex, id.to)] { transport_->AddOutput(peer, id, *output); });
    return output;
  }
  const auto grant = [=, this](uint32_t credit) {
    if (output == nullptr) return transport_->Grant(id, credit);
    output->SetBufferBytes(gate->buffer_bytes());
    output->AddCredit(credit);
  };
  const size_t channel = gate->AddChannel(traffic.row_type, grant, traffic.awaited);
  openers_.emplace_back([=, this, peer = WorkerOf(bundle.from_vertex, id.from)] {
    const uint32_t credit = gate->BorrowExclusive(channel);
    if (output == nullptr) return transport_->AddInput(peer, id, *gate, channel);
    output->Open([=](Element element, uint32_t backlog) { return gate->Receive(channel, std::move(element), backlog); },
                 credit);
  });
  return output;
}

void Wiring::Open() {
  for (const std::function<void()>& open : std::exchange(openers_, {})) open();
}

void Wiring::Hurry(uint64_t checkpoint) {
  for (OutputChannel& output : outputs_) output.Hurry(checkpoint);
}

void Wiring::Fail(const Status& status) {
  for (OutputChannel& output : outputs_) output.Fail(status);
}

void Wiring::Close() {
  if (transport_ != nullptr) transport_->Remove(token_);
}

}  // namespace weir
