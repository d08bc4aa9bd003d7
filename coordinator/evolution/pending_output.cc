#include "coordinator/evolution/pending_output.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <map>
#include <utility>

#include "common/connector/connector.h"
#include "common/connector/output_items.h"
#include "common/connector/sink.h"
#include "common/data/vertices.h"

namespace weir {
namespace {

using Differencer = google::protobuf::util::MessageDifferencer;

v1::Table WithoutSecrets(v1::Table table) {
  RemoveSecrets(table);
  return table;
}

// Null for an item of the sink itself.
const SetAsidePlace* PlaceOf(std::string_view item, std::span<const SetAsidePlace> places) {
  const auto found = std::ranges::find_if(places, [&](const auto& place) { return item.starts_with(place.tag); });
  return found == places.end() ? nullptr : &*found;
}

// A successor under the same uid would take the files for leftovers, so it must commit them itself, and first. A source
// that has no state yet must not seem to have some.
const v1::Operator* HostOf(const v1::LeftOutput& left, const v1::JobGraph& graph,
                           const v1::CheckpointMetadata& checkpoint) {
  const v1::Operator* host = nullptr;
  for (const v1::Operator& op : graph.operators()) {
    const bool is_new = std::ranges::count(checkpoint.states(), op.uid(), &v1::SubtaskState::operator_uid) == 0;
    if (!WritesOutput(op) || (op.has_source() && is_new)) continue;
    if (host == nullptr || op.uid() == left.operator_uid()) host = &op;
  }
  return host;
}

}  // namespace

Status ForgetOutput(const v1::Operator& op, v1::SubtaskState& state) {
  const auto prepared = std::exchange(*state.mutable_items(), {});
  if (!op.has_sink() || prepared.empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(op.sink().table()));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Sink> sink, MakeSink(table));
  const std::vector<SetAsidePlace> places = SetAsidePlacesOf(op);
  for (const std::string& item : prepared) {
    if (item.starts_with(kLeftOutputTag) || PlaceOf(item, places) != nullptr) continue;
    WEIR_ASSIGN_OR_RETURN(std::string rest, sink->AfterCommit(item));
    if (!rest.empty()) state.add_items(std::move(rest));
  }
  return OkStatus();
}

Status OutputHandover::Take(const v1::Operator& old, const v1::Operator* heir, v1::SubtaskState& state) {
  const std::vector<SetAsidePlace> places = SetAsidePlacesOf(old);
  if (state.has_predecessor()) predecessor_ = state.predecessor();
  for (std::string& item : std::exchange(*state.mutable_items(), {})) {
    const SetAsidePlace* place = PlaceOf(item, places);
    if (item.starts_with(kLeftOutputTag)) {
      WEIR_ASSIGN_OR_RETURN(left_.emplace_back(), kLeftOutput.Decode(item.substr(kLeftOutputTag.size())));
    } else if (place == nullptr) {
      state.add_items(std::move(item));
    } else if (!committed_) {
      WEIR_ASSIGN_OR_RETURN(const TableSpec lines, TableOfLines(std::string(place->path)));
      v1::Table table;
      TableToProto(lines, &table);
      Leave(old.uid(), table, item.substr(place->tag.size()));
    }
  }
  return state.items().empty() ? OkStatus() : TakeOwn(old, heir, state);
}

Status OutputHandover::TakeOwn(const v1::Operator& old, const v1::Operator* heir, v1::SubtaskState& state) {
  const v1::Table& table = old.sink().table();
  const v1::Table& next = heir != nullptr ? heir->sink().table() : v1::Table::default_instance();
  const bool can_read = heir != nullptr && ConnectorOf(next) == ConnectorOf(table);
  const bool continues = can_read && heir->uid() == old.uid();
  if (committed_) {
    const auto options = [](const v1::Table& of) {
      const v1::Table plain = WithoutSecrets(of);
      return std::map<std::string, std::string>(plain.options().begin(), plain.options().end());
    };
    if (continues && options(next) == options(table)) return OkStatus();
  } else if (continues && !OptionThatVoidsPositions(table, next)) {
    return OkStatus();
  } else if (Differencer::Equals(table, WithoutSecrets(table))) {
    for (const std::string& item : state.items()) Leave(old.uid(), table, item);
  } else if (!may_lose_) {
    // A checkpoint holds no secret.
    if (continues) return OkStatus();
    return FailedPrecondition(
        "the job is not running, and its last checkpoint holds output of {}, which the new job cannot take over: let "
        "the job run again first, or pass --allow-dropped-state",
        old.name());
  }
  if (!can_read) state.clear_items();
  return ForgetOutput(old, state);
}

// The items of all a writer's subtasks are committed together.
void OutputHandover::Leave(const std::string& uid, const v1::Table& table, std::string item) {
  auto left = std::ranges::find_if(left_, [&](const v1::LeftOutput& known) {
    return known.operator_uid() == uid && Differencer::Equals(known.table(), table);
  });
  if (left == left_.end()) {
    left = left_.emplace(left_.end());
    left->set_operator_uid(uid);
    *left->mutable_table() = table;
  }
  left->add_items(std::move(item));
}

Status OutputHandover::Finish(const v1::JobGraph& graph, v1::CheckpointMetadata& checkpoint) const {
  for (const v1::LeftOutput& left : left_) {
    const v1::Operator* host = HostOf(left, graph, checkpoint);
    if (host == nullptr && may_lose_) continue;
    if (host == nullptr) {
      return FailedPrecondition(
          "the last checkpoint holds output that only a job with a sink can commit: let the job run again first, or "
          "pass --allow-dropped-state");
    }
    auto& states = *checkpoint.mutable_states();
    const auto known = std::ranges::find(states, host->uid(), &v1::SubtaskState::operator_uid);
    v1::SubtaskState& state = known != states.end() ? *known : *states.Add();
    state.set_operator_uid(host->uid());
    if (predecessor_) *state.mutable_predecessor() = *predecessor_;
    state.add_items(std::string(kLeftOutputTag) + kLeftOutput.Encode(left));
  }
  return OkStatus();
}

}  // namespace weir
