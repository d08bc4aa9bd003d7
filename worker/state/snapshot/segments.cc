#include "worker/state/snapshot/segments.h"

#include <algorithm>
#include <map>

#include "common/base/cancel.h"
#include "common/base/executor.h"
#include "weir/v1/checkpoint.pb.h"

namespace weir {
namespace {

// Narrowed to the groups that it has keys of, so that a subtask inherits no file in vain.
KeyGroupRange GroupsOf(const Segment& segment, TableKind kind) {
  if (kind == TableKind::kTimers) return segment.groups;
  return {GroupOf(kind, segment.from), std::min(segment.groups.end, GroupOf(kind, segment.file->last_key()) + 1U)};
}

KeyGroupRange OwnPartOf(const v1::StateSegment& segment, KeyGroupRange own) {
  return {std::max(segment.first_key_group(), own.first), std::min(segment.end_key_group(), own.end)};
}

bool IsEmpty(KeyGroupRange groups) { return groups.first >= groups.end; }

using OpenFiles = std::map<std::shared_ptr<StateFile>, StatusOr<std::shared_ptr<TableFile>>>;

// The first rows will ask nearly every file, so those that are far away bring their summaries along.
StatusOr<std::shared_ptr<TableFile>> Open(const std::shared_ptr<StateFile>& file, StateBudget& budget) {
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<TableFile> opened, TableFile::Open(file, budget));
  if (!file->is_local()) WEIR_RETURN_IF_ERROR(opened->HoldSummaries());
  return opened;
}

// Side by side, as each may wait for the network.
OpenFiles OpenAll(std::span<const std::shared_ptr<StateFile>> files, StateBudget& budget) {
  constexpr size_t kAtOnce = 16;
  OpenFiles opened;
  for (const std::shared_ptr<StateFile>& file : files) opened[file];
  Executor openers;
  size_t posted = 0;
  for (auto& entry : opened) {
    if (entry.first->is_local()) {
      entry.second = Open(entry.first, budget);
      continue;
    }
    openers.Post(std::to_string(posted++ % kAtOnce), [&entry, &budget, cancel = CancelToken()] {
      const CancelScope scope(cancel);
      entry.second = Open(entry.first, budget);
    });
  }
  openers.Drain();
  return opened;
}

}  // namespace

std::vector<std::shared_ptr<StateFile>> DescribeSegments(const DiskStore::AllRuns& runs, v1::SubtaskState& state) {
  std::vector<std::shared_ptr<StateFile>> files;
  std::map<const StateFile*, size_t> places;
  for (v1::StateTable& table : *state.mutable_tables()) {
    const auto own = runs.find(table.id());
    for (size_t run = 0; own != runs.end() && run < own->second->size(); ++run) {
      for (const Segment& segment : (*own->second)[run].segments) {
        const auto [place, is_new] = places.emplace(segment.file->bytes().get(), files.size());
        if (is_new) files.push_back(segment.file->bytes());
        const KeyGroupRange groups = GroupsOf(segment, KindOfTable(table.id()));
        v1::StateSegment& described = *table.add_segments();
        described.set_file(place->second);
        described.set_run(run);
        described.set_first_key_group(groups.first);
        described.set_end_key_group(groups.end);
        if (segment.from != segment.file->first_key()) described.set_from(segment.from);
      }
    }
  }
  return files;
}

Status InheritSegments(std::span<const v1::SubtaskState* const> states, uint64_t checkpoint, const StateConfig& config,
                       StateFiles& files, DiskStore& disk) {
  // One for each segment that is taken over, in their order.
  std::vector<const v1::StateFile*> needed;
  for (const v1::SubtaskState* state : states) {
    for (const v1::StateTable& table : state->tables()) {
      for (const v1::StateSegment& segment : table.segments()) {
        if (std::cmp_greater_equal(segment.file(), state->files_size()))
          return DataLoss("state '{}' lies in a file that the checkpoint does not name", table.name());
        if (!IsEmpty(OwnPartOf(segment, config.key_groups))) needed.push_back(&state->files(segment.file()));
      }
    }
  }
  if (needed.empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::shared_ptr<StateFile>> inherited, files.Inherit(needed, checkpoint));
  const OpenFiles opened = OpenAll(inherited, *config.budget);

  auto next = inherited.begin();
  for (const v1::SubtaskState* state : states) {
    for (const v1::StateTable& table : state->tables()) {
      std::map<uint32_t, SortedRun> by_age;
      for (const v1::StateSegment& stored : table.segments()) {
        const KeyGroupRange groups = OwnPartOf(stored, config.key_groups);
        if (IsEmpty(groups)) continue;
        WEIR_ASSIGN_OR_RETURN(std::shared_ptr<TableFile> file, opened.at(*next++));
        Segment segment(std::move(file), KindOfTable(table.id()), groups);
        segment.DropBefore(stored.from());
        if (!segment.empty()) by_age[stored.run()].segments.push_back(std::move(segment));
      }
      SortedRuns runs;
      for (auto& [age, run] : by_age) runs.push_back(std::move(run));
      if (!runs.empty()) disk.Inherit(table.id(), std::move(runs));
    }
  }
  return OkStatus();
}

}  // namespace weir
