// `weir top`: a cluster's jobs, and the operators and findings of one, drawn anew each second.
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "client/cli/commands/commands.h"
#include "client/cli/coordinator_client.h"
#include "client/cli/interrupts.h"
#include "client/cli/render/status_text.h"
#include "client/cli/shell/keyboard.h"
#include "common/base/cancel.h"
#include "common/base/quantities.h"
#include "common/base/strings.h"
#include "common/net/reports/status_json.h"

namespace weir {
namespace {

constexpr Millis kRefreshInterval = 1000;

// While it lasts, keys come at once and unseen, and the terminal shows a screen of its own.
class FullScreen {
 public:
  explicit FullScreen(Console& console) : console_(console), has_keys_(tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios quiet = before_;
    quiet.c_lflag &= ~(ICANON | ECHO);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
    console_.Write("\x1b[?1049h\x1b[?25l\x1b[H").IgnoreError();
  }
  ~FullScreen() { Leave(); }

  void Leave() const {
    console_.Write("\x1b[?25h\x1b[?1049l").IgnoreError();
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  Status Draw(std::string_view lines, ScreenSize size) {
    std::string frame = "\x1b[H";
    for (const std::string_view line : SplitText(lines, '\n')) {
      if (size.lines-- <= 1) break;
      frame += fmt::format("\x1b[2K{}\n", Clip(line, size.columns));
    }
    return console_.Write(frame + "\x1b[J");
  }

 private:
  Console& console_;
  termios before_{};
  const bool has_keys_;
};

class Top {
 public:
  Top(CoordinatorClient& client, std::string job_id) : client_(client), chosen_(std::move(job_id)) {}

  StatusOr<std::string> Page(ScreenSize size) {
    WEIR_ASSIGN_OR_RETURN(const v1::ListWorkersResponse workers, client_.ListWorkers());
    WEIR_ASSIGN_OR_RETURN(const v1::ListJobsResponse all, client_.ListJobs());
    jobs_.clear();
    std::ranges::copy_if(all.jobs(), std::back_inserter(jobs_),
                         [&](const v1::JobStatus& job) { return !job.ended() || job.id() == chosen_; });
    if (Position() == jobs_.size()) chosen_ = jobs_.empty() ? "" : jobs_[0].id();
    std::string page = Heading(workers) + JobTable(size);
    if (chosen_.empty()) return page;
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client_.GetJob(chosen_));
    for (const std::string& note : {job.waiting(), job.backfill(), job.failure().message()})
      page += note.empty() ? "" : Printable(note) + "\n";
    for (const v1::Finding& finding : job.findings()) page += FindingAsText(job, finding, 2, size.columns);
    return page + "\n" + OperatorsAsText(job, size.columns);
  }

  void Move(int by) {
    if (!jobs_.empty()) chosen_ = jobs_[std::clamp<int64_t>(Position() + by, 0, jobs_.size() - 1)].id();
  }

 private:
  size_t Position() const { return std::ranges::find(jobs_, chosen_, &v1::JobStatus::id) - jobs_.begin(); }

  std::string Heading(const v1::ListWorkersResponse& workers) const {
    uint64_t slots = 0;
    uint64_t free = 0;
    uint64_t state = 0;
    for (const v1::WorkerStatus& worker : workers.workers()) {
      slots += worker.hello().slots();
      free += worker.free_slots();
      state += worker.heartbeat().state_bytes_used();
    }
    return fmt::format("jobs: {}   workers: {}   free slots: {} of {}   state in memory: {}\n", jobs_.size(),
                       workers.workers_size(), free, slots, SizeText(state));
  }

  // A third of the screen, around the chosen job.
  std::string JobTable(ScreenSize size) const {
    const size_t room = std::max<size_t>(size.lines / 3, 1);
    std::vector<TableRow> rows;
    for (size_t i = Position() / room * room; i < jobs_.size() && rows.size() < room; ++i) {
      const v1::JobStatus& job = jobs_[i];
      const v1::CheckpointStatus& checkpoints = job.checkpoints();
      rows.push_back(
          {(job.id() == chosen_ ? "> " : "  ") + Clip(Printable(job.name()), 22), Printable(job.id()),
           v1::JobStatus::State_Name(job.state()), RateText(job.rows_read_per_second()), CountText(job.findings_size()),
           CountText(job.restarts()), CountText(job.parallelism()),
           checkpoints.completed() > 0 ? ElapsedText(WallMillis() - checkpoints.latest_at_ms()) + " ago" : ""});
    }
    return DrawTable({{"  job"},
                      {"id"},
                      {"state"},
                      {"rows/s", true},
                      {"findings", true},
                      {"restarts", true},
                      {"slots", true},
                      {"checkpoint", true}},
                     rows, size.columns);
  }

  CoordinatorClient& client_;
  std::string chosen_;
  // Those that have not ended, and the chosen one.
  std::vector<v1::JobStatus> jobs_;
};

// Gives false to quit. An arrow key ends in A or B.
bool AwaitKey(Keyboard& keyboard, Top& top, const std::stop_token& stop) {
  if (keyboard.ended()) return PauseFor(kRefreshInterval, stop);
  while (const std::optional<char> key = keyboard.Next(stop, kRefreshInterval)) {
    if (*key == 'q' || *key == 'Q') return false;
    const bool up = *key == 'k' || *key == 'A';
    if (!up && *key != 'j' && *key != 'B') continue;
    top.Move(up ? -1 : 1);
    break;
  }
  return !stop.stop_requested();
}

// It outlasts a coordinator that is away.
Status Watch(Top& top, Console& console, Interrupts& interrupts) {
  FullScreen screen(console);
  interrupts.BeforeExit([&] { screen.Leave(); });
  Keyboard keyboard;
  Status drawn;
  do {
    const ScreenSize size = console.Screen().value_or(ScreenSize{});
    const StatusOr<std::string> page = top.Page(size);
    drawn = screen.Draw(
        "weir top   up and down: choose a job   q: quit\n" + (page.ok() ? *page : Printable(Message(page.status()))),
        size);
  } while (drawn.ok() && AwaitKey(keyboard, top, interrupts.token()));
  interrupts.BeforeExit(nullptr);
  return drawn;
}

StatusOr<std::string> RunningJobsAsJson(CoordinatorClient& client, const std::string& only) {
  WEIR_ASSIGN_OR_RETURN(const v1::ListJobsResponse all, client.ListJobs());
  std::vector<v1::JobStatus> jobs;
  for (const v1::JobStatus& job : all.jobs()) {
    if (only.empty() ? job.ended() : job.id() != only) continue;
    WEIR_ASSIGN_OR_RETURN(jobs.emplace_back(), client.GetJob(job.id()));
  }
  return JobsInFullAsJson(jobs);
}

Status ShowTop(const Arguments& arguments, Console& console) {
  WEIR_ASSIGN_OR_RETURN(std::vector<std::string> coordinators, ParseCoordinators(arguments.coordinators));
  Interrupts interrupts(console);
  CoordinatorClient client(std::move(coordinators), console, interrupts.token());
  WEIR_ASSIGN_OR_RETURN(const v1::JobStatus chosen,
                        arguments.job_id.empty() ? v1::JobStatus() : client.GetJob(arguments.job_id));
  Top top(client, chosen.id());
  const bool json = arguments.format == OutputFormat::kJson;
  WEIR_ASSIGN_OR_RETURN(const std::string first,
                        json ? RunningJobsAsJson(client, chosen.id()) : top.Page({SIZE_MAX, SIZE_MAX}));
  return console.Screen() && !json ? Watch(top, console, interrupts) : console.Write(first);
}

}  // namespace

ExitStatus TopCommand(const Arguments& arguments, Console& console) {
  const Status status = ShowTop(arguments, console);
  return Conclude(status, console, ExitStatusFor(status));
}

}  // namespace weir
