// The SQL front end: from the text of a script to the jobs that it runs.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/options/options.h"
#include "common/base/status.h"
#include "common/data/batch.h"
#include "sql/variables.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

class Library;
class TableSubstitutes;

// A statement that runs a job or prints something.
struct ScriptStep {
  // With the options in force at the statement. Absent if `rows` is the whole answer, as for SHOW.
  std::optional<v1::JobGraph> job;
  // The ROW type of what is printed. Absent for INSERT.
  std::optional<Type> result_type;
  // Whether printed rows can be retracted.
  bool updating = false;
  // Whether the job reads a table that never ends.
  bool endless = false;
  Batch rows;
  // The job's plan, for `weir explain`.
  std::string explanation;
  // The options in force, which say how to print times.
  Options options;
};

inline bool HasJob(const ScriptStep& step) { return step.job.has_value(); }

struct Script {
  std::vector<ScriptStep> steps;
  // Notices and warnings, ready to print.
  std::vector<std::string> warnings;
};

// What a script may leave open, as it was settled for the job whose state one of its jobs takes over.
struct Precedent {
  // In place of the client's, unless empty.
  std::string time_zone;
  // The change logs that are taken as they come, unless an option says otherwise.
  std::set<std::string> unordered_tables;
  // Its operators update their results, even in batch mode.
  bool updates_results = false;
  // Its groups keep their own DISTINCT values, even if an option asks to split them off.
  bool keeps_distinct_whole = false;
};

// Gives that of the step with this index, under the options in force. It may be null.
using PrecedentFinder = std::function<Precedent(size_t step, const Options& options)>;

struct ScriptFile {
  std::string name;
  std::string text;
};

// What a script is given beside its options.
struct ScriptSetting {
  // Their statements come before its own.
  std::vector<ScriptFile> init_files;
  sql::Variables variables;
  // Borrowed, and may be null.
  TableSubstitutes* substitutes = nullptr;
};

// Plans every statement, so that a script with an error anywhere runs nothing. An error's message is
// ready to print: `file_name`, the line, a caret and a hint. SET statements override `options`.
// Any number of threads may plan at once, and the result refers to none of the arguments. It blocks while it reads
// libraries, or samples from which columns are inferred, which it does under the script's own `s3.*` options.
StatusOr<Script> PlanScript(std::string_view text, std::string_view file_name, const Options& options,
                            const PrecedentFinder& find_precedent = nullptr, const ScriptSetting& setting = {});

// The one job that a library describes, after any steps that only print. Errors name places in its source.
StatusOr<Script> PlanCompiledJob(const std::shared_ptr<const Library>& library, const Options& options,
                                 const PrecedentFinder& find_precedent = nullptr, const ScriptSetting& setting = {});

}  // namespace weir
