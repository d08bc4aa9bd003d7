// Which sinks a backfill can correct, and what a job remembers for that. No I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "weir/v1/job_graph.pb.h"

namespace weir {

// As JobRecord.uncorrected. Each has only such sinks, and the operators before them.
using EarlierVersions = google::protobuf::RepeatedPtrField<v1::JobGraph>;

// Nothing unless the operator is a sink that keeps its rows, and takes upserts or retractions.
std::optional<v1::CorrectionsSpec> CorrectionsFor(const v1::Operator& op);
bool TakesUpserts(const v1::Operator& op);

// For each column that the sink `after` gets, the one of that name that `before` got, if its values still fit.
std::vector<std::optional<uint32_t>> ColumnsByName(const v1::Operator& before, const v1::Operator& after);

// The index of each sink that writes the table of that name.
std::vector<uint32_t> SinksOf(const v1::JobGraph& graph, const std::string& table);

// Adds `before` for the sinks that an edit without a backfill leaves with rows which `after` would not have written.
void NoteUncorrected(const v1::JobGraph& before, const v1::JobGraph& after, EarlierVersions& versions);
void ForgetCorrected(const std::set<std::string>& tables, EarlierVersions& versions);

// Whether the rows of each key reach the sink in the subtask that a HASH edge would bring them to.
bool IsSpreadBy(const v1::JobGraph& graph, uint32_t sink, const v1::CorrectionsSpec& corrections);

}  // namespace weir
