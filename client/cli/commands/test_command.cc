// `weir test`.
#include <filesystem>
#include <fstream>

#include "client/cli/commands/commands.h"
#include "client/cli/render/job_reporter.h"
#include "client/cli/script_run.h"
#include "client/cli/testing/rehearsal.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"

namespace weir {
namespace {

// The others could lead it to a server.
Options OptionsForWorker(const Options& all) {
  Options options;
  for (const OptionSpec* option : {&opt::kWorkerMemory, &opt::kStateMemory, &opt::kNetworkMemory, &opt::kLogLevel}) {
    if (all.Has(*option)) options.Set(option->key, all.values().find(option->key)->second).IgnoreError();
  }
  return options;
}

// They explain a row that is missing.
void ReportLostRows(const v1::JobStatus& job, const std::string& letters, Console& console) {
  constexpr size_t kShownLetters = 5;
  constexpr size_t kWidestLetter = 300;
  for (const v1::OperatorStatus& op : job.operators()) {
    for (const auto& [count, kind] : {std::pair(op.late_rows(), "late"), std::pair(op.bad_rows(), "bad")}) {
      if (count > 0) console.Note(fmt::format("{} met {} {} {}", op.name(), count, kind, count == 1 ? "row" : "rows"));
    }
  }
  std::vector<std::string> lines;
  std::error_code none_written;
  for (const auto& entry : std::filesystem::directory_iterator(letters, none_written)) {
    std::ifstream file(entry.path());
    for (std::string line; entry.is_regular_file(none_written) && std::getline(file, line);) lines.push_back(line);
  }
  std::ranges::sort(lines);
  lines.resize(std::min(lines.size(), kShownLetters));
  for (const std::string& line : lines) console.Note("set aside: " + Clip(Printable(line), kWidestLetter));
}

Status RunJobs(Rehearsal& rehearsal, const Options& daemon_options, Console& console) {
  Interrupts interrupts(console);
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<LocalCluster> cluster,
                        StartEmbeddedCluster({.options = OptionsForWorker(daemon_options)}, console));
  interrupts.BeforeExit(cluster->Cleanup());
  CoordinatorClient client({cluster->address()}, console, interrupts.token());
  for (size_t index = 0; index < rehearsal.job_count(); ++index) {
    const std::string letters = fmt::format("{}/letters-{}", cluster->temporary_dir(), index);
    v1::SubmitRequest request;
    request.set_job_id(RandomHex(16));
    WEIR_ASSIGN_OR_RETURN(*request.mutable_graph(), rehearsal.Stage(index, cluster->temporary_dir(), letters));
    WEIR_RETURN_IF_ERROR(client.Submit(request).status());
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job,
                          client.Follow(request.job_id(), /*results=*/false, Options().Integer(opt::kClientTimeout),
                                        [](const v1::ResultEvent& /*event*/) { return OkStatus(); }));
    ReportLostRows(job, letters, console);
    WEIR_RETURN_IF_ERROR(OutcomeOf(job));
  }
  return OkStatus();
}

}  // namespace

ExitStatus TestCommand(const Arguments& arguments, Console& console) {
  StatusOr<TestTables> tables = TestTables::Parse(arguments.inputs, arguments.expected);
  if (!tables.ok()) return Conclude(tables.status(), console, ExitStatus::kRefused);
  // So that a laptop and a build machine agree.
  Arguments in_utc = arguments;
  in_utc.assignments.insert(in_utc.assignments.begin(), fmt::format("{}=UTC", opt::kLocalTimeZone.key));
  const std::optional<LoadedScript> script = LoadScriptWith(&*tables, in_utc, console);
  if (!script) return ExitStatus::kRefused;

  Rehearsal rehearsal(*tables, console);
  if (const Status prepared = rehearsal.Prepare(*script); !prepared.ok())
    return Conclude(prepared, console, ExitStatus::kRefused);
  if (const Status ran = RunJobs(rehearsal, script->daemon_options, console); !ran.ok()) return Conclude(ran, console);
  const auto [holds, text] = rehearsal.Judge();
  const ExitStatus printed = Conclude(console.Write(text), console);
  return holds ? printed : ExitStatus::kFailed;
}

}  // namespace weir
