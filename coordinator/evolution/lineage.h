// What the rows and the state of each operator in a job mean.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "coordinator/evolution/hindsight.h"
#include "coordinator/evolution/terms.h"
#include "proto/operators/traits.h"

namespace weir {

// What a facet comes to in its job.
struct TracedFacet {
  std::string_view name;
  uint64_t digest = 0;
};

struct Lineage {
  // The columns that come from each input. For an aggregate behind a combiner, those that went into that.
  std::vector<Terms> inputs;
  Terms columns;
  // Empty unless it is a source or a sink, or has state.
  std::vector<TracedFacet> facets;
  // What each of its rows stands for.
  uint64_t origin = 0;
  // The conditions that rows have passed since the last operator with state: those that it takes, and that it emits.
  uint64_t input_filters = 0;
  uint64_t filters = 0;
  // Of the former, each that retractions have passed too.
  std::set<uint64_t> retraction_filters;
  // Each part of a join's residual condition.
  std::set<uint64_t> residual;

  bool has_state() const { return !facets.empty(); }
  // Of all facets.
  uint64_t identity() const;
};

// InvalidArgument unless each operator's edges come from earlier ones.
Status CheckTraceable(const v1::JobGraph& graph);

// Traces the operators of one job in order. REQUIRES: CheckTraceable has passed the graph, which outlives this.
class Tracer {
 public:
  // With `predecessor`, the columns of tables know what that job declared, and what is mended means what it did.
  explicit Tracer(const v1::JobGraph& graph, const v1::JobGraph* predecessor = nullptr);

  const v1::JobGraph& graph() const { return graph_; }
  TermPool& pool() const { return pool_; }
  const v1::Operator& op(size_t index) const { return graph_.operators(static_cast<int>(index)); }
  const OperatorTraits& traits(size_t index) const { return traits_[index]; }
  size_t size() const { return graph_.operators_size(); }
  const Lineage& operator[](size_t index) const { return traced_[index]; }

  // Works out the next operator's inputs and facets.
  const Lineage& Enter();
  // Then its columns. Results of operators with different `mark`s never mean the same.
  void Leave(uint64_t mark);
  // Whether the results of an operator that has been entered depend on which state it has.
  bool TakesMark(size_t index) const;
  // Enter and Leave, for every operator. `marked` gives each its index as its mark.
  void TraceAll(bool marked);

  // The columns that an operator which has been left emits if those of its inputs are `inputs`. A source's one input is
  // what it reads.
  Terms ColumnsOf(size_t index, std::span<const Terms> inputs) const;
  // The operator whose columns are `Lineage::inputs[input]`.
  uint32_t InputOf(size_t index, int input) const;

 private:
  Terms ReadColumns(const v1::SourceSpec& spec) const;
  void TraceFilters(size_t index, Lineage& lineage) const;
  std::set<uint64_t> FallibleTermsOf(size_t index, const Terms& row) const;

  const v1::JobGraph& graph_;
  const v1::JobGraph* predecessor_;
  // The job before the edit sets aside rows that can be retracted. So what can fail on those is a filter, and it does
  // not follow that earlier rows have passed.
  bool failures_filter_;
  std::unique_ptr<Hindsight> hindsight_;
  // Adding a term changes no other.
  mutable TermPool pool_;
  std::vector<OperatorTraits> traits_;
  std::vector<Lineage> traced_;
  std::vector<uint64_t> marks_;
};

uint64_t MeaningOfFacet(const Facet& facet, std::span<const Terms> inputs, TermPool& pool);
uint64_t MeaningOfCall(const v1::AggregateCall& call, const Terms& input, TermPool& pool);

// The ROW of a source's fields and then its metadata.
Type ReadTypeOf(const v1::SourceSpec& spec);

}  // namespace weir
