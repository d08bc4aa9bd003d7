#include "coordinator/evolution/matching.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/strings.h"
#include "coordinator/evolution/lineage.h"

namespace weir {
namespace {

// What tells apart the operators whose state means the same, such as two counts by one key.
struct Candidate {
  uint32_t index = 0;
  const v1::Operator* op = nullptr;
  uint64_t identity = 0;
  // The tables that its rows reach, with "" for a client.
  std::set<std::string> sinks;
  // All conditions between the sources and it.
  uint64_t filters = 0;
  std::set<uint64_t> columns;
  // One under another name never replaces it.
  bool is_known_by_name = false;
  bool is_matched = false;
};

std::vector<Candidate> CandidatesOf(const v1::JobGraph& graph) {
  Tracer tracer(graph);
  tracer.TraceAll(/*marked=*/false);
  std::vector<Candidate> all(tracer.size());
  for (uint32_t index = 0; index < all.size(); ++index) {
    Candidate& own = all[index] = {index, &tracer.op(index), tracer[index].identity()};
    const EditTraits& edit = tracer.traits(index).edit;
    own.is_known_by_name = own.op->has_source() || edit.migrates_itself;
    Digest filters;
    for (const v1::Edge& edge : own.op->inputs()) filters.Add(all[edge.from()].filters);
    const bool adds_nothing = own.op->inputs_size() == 1 && (!tracer[index].has_state() || edit.only_mends_changes);
    own.filters =
        adds_nothing ? all[own.op->inputs(0).from()].filters : Digest::Of(filters.value(), tracer[index].input_filters);
    for (const Term* column : tracer[index].columns) own.columns.insert(column->meaning);
    if (!edit.variety.empty()) own.columns.insert(Digest::Of(edit.variety));
  }
  for (size_t index = all.size(); index-- > 0;) {
    Candidate& own = all[index];
    if (own.op->has_sink() || own.op->has_collect()) own.sinks.insert(own.op->sink().table().name());
    for (const v1::Edge& edge : own.op->inputs()) all[edge.from()].sinks.insert(own.sinks.begin(), own.sinks.end());
  }
  std::erase_if(all, [&](const Candidate& candidate) { return !tracer[candidate.index].has_state(); });
  return all;
}

template <typename T>
size_t CountShared(const std::set<T>& a, const std::set<T>& b) {
  return std::ranges::count_if(a, [&](const T& item) { return b.contains(item); });
}

struct Pairing {
  Pairing(Candidate& old_one, Candidate& new_one)
      : before(&old_one),
        after(&new_one),
        shares_sink(CountShared(old_one.sinks, new_one.sinks) > 0),
        same_filters(old_one.filters == new_one.filters),
        same_columns(old_one.columns == new_one.columns),
        shared_columns(CountShared(old_one.columns, new_one.columns)) {}

  // Sinks and filters weigh the same, so where they disagree neither pairing wins.
  bool Beats(const Pairing& other) const {
    if (shares_sink != other.shares_sink || same_filters != other.same_filters) {
      return shares_sink >= other.shares_sink && same_filters >= other.same_filters;
    }
    // Twins that have not changed keep their order.
    if (IsUnchanged() && other.IsUnchanged()) {
      return std::pair(before->index, after->index) < std::pair(other.before->index, other.after->index);
    }
    return std::pair(same_columns, shared_columns) > std::pair(other.same_columns, other.shared_columns);
  }
  bool IsUnchanged() const { return same_filters && same_columns && before->sinks == after->sinks; }
  bool Rivals(const Pairing& other) const { return (before == other.before) != (after == other.after); }

  Candidate* before;
  Candidate* after;
  bool shares_sink;
  bool same_filters;
  bool same_columns;
  size_t shared_columns;
};

class Matcher {
 public:
  Matcher(const v1::JobGraph& before, const v1::JobGraph& after)
      : before_(CandidatesOf(before)), after_(CandidatesOf(after)), matches_(after.operators_size()) {}

  StatusOr<std::vector<std::optional<uint32_t>>> Match() {
    // What has not changed needs no weighing.
    MatchEach([](const Candidate& a, const Candidate& b) {
      return a.identity == b.identity && a.filters == b.filters && a.sinks == b.sinks && a.columns == b.columns;
    });
    std::map<uint64_t, std::vector<Pairing>> by_identity;
    for (Candidate& after : after_) {
      for (Candidate& before : before_) {
        if (before.is_matched || after.is_matched || before.identity != after.identity) continue;
        by_identity[after.identity].emplace_back(before, after);
      }
    }
    for (auto& [identity, pairings] : by_identity) WEIR_RETURN_IF_ERROR(Choose(pairings));
    // These cannot keep their state, but the user can be told why.
    MatchEach([](const Candidate& a, const Candidate& b) {
      return a.identity != b.identity && a.op->spec_case() == b.op->spec_case() && !a.is_known_by_name &&
             CountShared(a.sinks, b.sinks) > 0;
    });
    return std::move(matches_);
  }

 private:
  void Pair(Candidate& before, Candidate& after) {
    before.is_matched = after.is_matched = true;
    matches_[after.index] = before.index;
  }

  template <typename Fits>
  void MatchEach(const Fits& fits) {
    for (Candidate& after : after_) {
      for (Candidate& before : before_) {
        if (!before.is_matched && !after.is_matched && fits(before, after)) Pair(before, after);
      }
    }
  }

  Status Choose(std::vector<Pairing>& pairings) {
    // Weighing takes time that grows as the cube of this.
    constexpr size_t kMostPairings = 1024;
    while (!pairings.empty()) {
      const auto wins = [&](const Pairing& pairing) {
        return std::ranges::all_of(
            pairings, [&](const Pairing& other) { return !pairing.Rivals(other) || pairing.Beats(other); });
      };
      const auto best = pairings.size() > kMostPairings ? pairings.end() : std::ranges::find_if(pairings, wins);
      if (best == pairings.end()) return Ambiguous(pairings.front());
      Pair(*best->before, *best->after);
      std::erase_if(pairings, [](const Pairing& other) { return other.before->is_matched || other.after->is_matched; });
    }
    return OkStatus();
  }

  static Status Ambiguous(const Pairing& pairing) {
    return FailedPrecondition(
        "the state of {} is ambiguous: several such operators have the same keys and input, and neither their filters "
        "nor their sinks tell which continues which; change one of them at a time",
        pairing.after->op->name());
  }

  std::vector<Candidate> before_;
  std::vector<Candidate> after_;
  std::vector<std::optional<uint32_t>> matches_;
};

}  // namespace

StatusOr<std::vector<std::optional<uint32_t>>> MatchOperators(const v1::JobGraph& before, const v1::JobGraph& after) {
  return Matcher(before, after).Match();
}

}  // namespace weir
