// An operator's items in a checkpoint may be those of several writers. Each but one's begin with a tag.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/connector/stored_form.h"
#include "common/connector/table.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// A directory to which an operator writes the rows that it sets aside.
struct SetAsidePlace {
  std::string_view path;
  std::string_view tag;
  bool takes_bad_rows = false;
  bool takes_late_rows = false;
};

// They point into `op`. One with an empty tag is last, and a sink's own items have none.
std::vector<SetAsidePlace> SetAsidePlacesOf(const v1::Operator& op);

// The table of MakeSinkOfLines.
StatusOr<TableSpec> TableOfLines(const std::string& directory);

// Any operator that writes output may carry these, until its committers have recovered.
inline constexpr std::string_view kLeftOutputTag = "left output:";
inline constexpr StoredForm<v1::LeftOutput> kLeftOutput{.what = "the pending output of an earlier version of the job"};

}  // namespace weir
