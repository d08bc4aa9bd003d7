// The jobs of a script under test, with rows in memory for their sources and sinks.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "client/cli/script_loader.h"
#include "client/cli/testing/expectation.h"
#include "client/cli/testing/test_tables.h"
#include "common/connector/stand_in.h"

namespace weir {

class Rehearsal {
 public:
  // Both must outlive it.
  Rehearsal(const TestTables& tables, Console& console) : tables_(tables), console_(console) {}

  // Checks that each table has what it needs, and reads all files. REQUIRES: it was planned with the tables.
  Status Prepare(const LoadedScript& script);

  [[nodiscard]] size_t job_count() const { return jobs_.size(); }
  // The graph to run, which writes nothing but the rows that it sets aside, to `letters`. This may use `directory`.
  // REQUIRES: the jobs before it have finished.
  StatusOr<v1::JobGraph> Stage(size_t job, const std::string& directory, const std::string& letters);

  // A line for each sink, and its differences. REQUIRES: all jobs have finished.
  [[nodiscard]] Expectation::Verdict Judge() const;

 private:
  // An operator at an end of a job.
  struct End {
    int op = 0;
    const TableUse* table = nullptr;
    // A source's, if it has one, and the rows in it.
    const NamedFile* file = nullptr;
    Batch rows;
    std::shared_ptr<StandIn> stand_in;
  };
  struct Job {
    v1::JobGraph graph;
    TimeZone zone;
    std::vector<End> sources;
    std::vector<End> sinks;
  };
  struct Check {
    const NamedFile* file;
    const TableUse* table;
    Expectation expectation;
  };

  Status AddJob(const ScriptStep& step);
  Status PrepareSource(size_t job, End& source);
  Status PrepareSink(const Job& job, End& sink);
  StatusOr<Batch> ReadInput(const std::string& path, const Job& job, const End& source);
  StatusOr<Batch> RowsFor(size_t job, const End& source, const std::string& directory);
  // The operators of the jobs before `job` that write the table.
  [[nodiscard]] std::vector<const End*> WritersOf(const TableUse& table, size_t job) const;
  // Those that they have left in it.
  static Batch RowsOf(const std::vector<const End*>& writers);
  // Once, though a table may be read several times.
  void Note(const std::string& note);

  const TestTables& tables_;
  Console& console_;
  std::vector<Job> jobs_;
  std::vector<Check> checks_;
  std::set<std::string> notes_;
};

}  // namespace weir
