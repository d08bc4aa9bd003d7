// The `weir` program: reads the command line, and hands it to a command.
#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <map>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/completion.h"
#include "client/cli/commands/help_texts.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/security.h"

namespace weir {
namespace {

// Whether either is given. CLI11 would read the variable for every command, and so overwrite the chosen one's flag.
bool FlagOrEnvironment(const CLI::Option& flag, const char* variable, std::string& value) {
  if (!flag.empty()) return true;
  const char* const text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): no thread has started.
  if (text == nullptr || *text == '\0') return false;
  value = text;
  return true;
}

void AddRepeated(CLI::App& command, const std::string& flag, std::vector<std::string>& values, const std::string& form,
                 const std::string& help) {
  command.add_option(flag, values, help + "; may be repeated")->type_name(form)->allow_extra_args(false);
}

class CommandLine {
 public:
  CommandLine() {
    app_.footer(kOverview);
    app_.set_version_flag("--version", "weir " WEIR_VERSION);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(34);

    CLI::App& run = Add("run", RunCommand, "Run a script in this process", kRunHelp);
    AddScript(run);
    AddSavepointToStartFrom(run);
    AddFormat(run, {"table", "csv", "json"});
    run.add_option("--state-dir", arguments_.state_dir, "Keep checkpoints here, and go on from them next time")
        ->type_name("DIR")
        ->check([](const std::string& path) { return path.empty() ? "the path is empty" : ""; });
    AddHttp(run);
    AddCredentials(run, "For --http: the `daemon` directory that `weir credentials` made");
    run.add_flag("--insecure", insecure_, "Let --http listen beyond loopback without credentials");

    CLI::App& submit = Add("submit", SubmitCommand, "Run a script on a cluster", kSubmitHelp);
    AddScript(submit);
    AddSavepointToStartFrom(submit);
    AddFormat(submit, {"table", "csv", "json"});
    AddCoordinator(submit);
    submit.add_flag("-d,--detach", arguments_.detach, "Print only the job's id, and leave it running");

    AddShell();
    AddScript(Add("explain", ExplainCommand, "Show the plan of a script", kExplainHelp));
    AddTest();
    AddInquiry("list", ListCommand, "List a cluster's jobs", "Jobs that have ended are listed too.");
    AddInquiry("workers", WorkersCommand, "List a cluster's workers, with their slots and memory",
               "Add one with: weir-worker --coordinator HOST:PORT --slots N --data-dir DIR");
    AddJobId(AddInquiry("status", StatusCommand, "Show a job's state, and what is wrong with it", kStatusHelp));
    AddJobId(AddInquiry("top", TopCommand, "Watch a cluster's jobs", kTopHelp)).required(false);
    AddJobId(AddInquiry("wait", WaitCommand, "Wait for a job to end",
                        "Prints how it ended. The exit status is 1 if it failed or was cancelled."));
    AddJobId(AddInquiry("cancel", CancelCommand, "End a job at once",
                        "Output that no checkpoint has committed is dropped. Returns once the job's slots are free."));
    AddOperations();
    AddDeployments();
    AddInspect();
    Add("options", OptionsCommand, "Print every option that --set takes, as Markdown", "");
    AddSetUp();
  }

  ExitStatus Execute(std::vector<std::string> words, Console& console) {
    if (words.empty()) {
      console.NoteVerbatim(app_.help());
      return ExitStatus::kRefused;
    }
    if (words[0] == "help") {
      words.erase(words.begin());
      words.emplace_back("--help");
    }
    if (const Status known = CheckNames(words); !known.ok()) return Conclude(known, console, ExitStatus::kRefused);
    const std::string help = words[0].starts_with('-') ? "weir --help" : fmt::format("weir {} --help", words[0]);
    try {
      std::ranges::reverse(words);
      app_.parse(words);
    } catch (const CLI::CallForVersion& version) {
      return Conclude(console.Write(fmt::format("{}\n", version.what())), console);
    } catch (const CLI::CallForHelp&) {
      return Conclude(console.Write(app_.help()), console);
    } catch (const CLI::ParseError& error) {
      return Conclude(InvalidArgument("{}; see `{}`", error.what(), help), console, ExitStatus::kRefused);
    }
    if (app_.get_subcommands().empty()) {
      return Conclude(InvalidArgument("a command is needed; see `{}`", help), console, ExitStatus::kRefused);
    }
    const CLI::App& chosen = *app_.get_subcommands().front();
    if (const CLI::Option* given = chosen.get_option_no_throw("-p"); given != nullptr && !given->empty()) {
      arguments_.assignments.push_back(fmt::format("{}={}", opt::kParallelism.key, parallelism_));
    }
    if (!savepoint_.empty())
      arguments_.assignments.push_back(fmt::format("{}={}", opt::kSavepointPath.key, savepoint_));
    if (allow_dropped_state_) arguments_.assignments.push_back(fmt::format("{}=true", opt::kAllowDroppedState.key));
    if (const Status secured = ApplySecurity(chosen); !secured.ok())
      return Conclude(secured, console, ExitStatus::kRefused);
    // Protocol Buffers would refuse bytes that are not UTF-8. No job has such an id or name.
    arguments_.job_id = Printable(arguments_.job_id);
    arguments_.job_name = Printable(arguments_.job_name);
    if (format_ != "table") arguments_.format = format_ == "csv" ? OutputFormat::kCsv : OutputFormat::kJson;
    return commands_.at(chosen.get_name())(arguments_, console);
  }

 private:
  Status CheckNames(const std::vector<std::string>& words) const {
    const std::string& name = words[0];
    if (name.starts_with('-') || commands_.contains(name)) return OkStatus();
    if (name.ends_with(".sql")) return InvalidArgument("a command comes first, as in `weir run {}`", name);
    std::vector<std::string> names;
    names.reserve(commands_.size());
    for (const auto& [known, command] : commands_) names.push_back(known);
    const std::string hint = DidYouMean(name, names);
    return InvalidArgument("unknown command {}; {}", Quoted(name), hint.empty() ? "see `weir --help`" : hint);
  }

  // The credentials are for calling a cluster, or else for serving --http.
  Status ApplySecurity(const CLI::App& command) {
    const CLI::Option* coordinator = command.get_option_no_throw("--coordinator");
    if (coordinator != nullptr) {
      arguments_.names_cluster = FlagOrEnvironment(*coordinator, "WEIR_COORDINATOR", arguments_.coordinators);
    }
    const bool calls = coordinator != nullptr && (arguments_.names_cluster || command.get_name() != "sql");
    if (calls) FlagOrEnvironment(*command.get_option("--credentials"), "WEIR_CREDENTIALS", credentials_);
    if (insecure_) arguments_.assignments.push_back(fmt::format("{}=true", opt::kInsecure.key));
    if (credentials_.empty()) return OkStatus();
    if (!calls) {
      arguments_.assignments.push_back(fmt::format("{}={}", opt::kCredentialsDir.key, credentials_));
      return OkStatus();
    }
    Options options;
    WEIR_RETURN_IF_ERROR(options.Set(opt::kCredentialsDir.key, credentials_).status());
    return Security::Configure(options, Credentials::Use::kCalling);
  }

  std::vector<CommandOutline> Outline() const {
    std::vector<CommandOutline> commands;
    for (const CLI::App* command : app_.get_subcommands(nullptr)) {
      CommandOutline& outline = commands.emplace_back(CommandOutline{command->get_name(), command->get_description()});
      outline.takes_job_id = command->get_option_no_throw("ID") != nullptr;
      for (const CLI::Option* option : command->get_options()) {
        for (const std::string& name : option->get_lnames()) outline.flags.push_back("--" + name);
      }
    }
    return commands;
  }

  CLI::App& Add(const std::string& name, std::function<Command> command, const std::string& summary,
                const std::string& details) {
    commands_[name] = std::move(command);
    return *app_.add_subcommand(name, summary)->footer(details);
  }

  CLI::App& AddInquiry(const std::string& name, Command* command, const std::string& summary,
                       const std::string& details) {
    CLI::App& inquiry = Add(name, command, summary, details);
    AddFormat(inquiry, {"table", "json"});
    AddCoordinator(inquiry);
    return inquiry;
  }

  void AddShell() {
    CLI::App& shell = Add("sql", SqlCommand, "Type SQL into a shell", kSqlHelp);
    AddScriptSetting(shell);
    AddParallelism(shell);
    AddSet(shell);
    AddFormat(shell, {"table", "csv", "json"});
    AddCoordinator(shell);
    shell.get_option("--coordinator")->description("Where the cluster is (default: WEIR_COORDINATOR, or none)");
    AddHttp(shell);
  }

  void AddTest() {
    CLI::App& test = Add("test", TestCommand, "Run a script on files, and compare its output", kTestHelp);
    test.add_option("JOB", arguments_.job, "A SQL script, or - for standard input")->type_name("")->required();
    AddRepeated(test, "--input", arguments_.inputs, "TABLE=FILE", "The rows of a source");
    AddRepeated(test, "--expect", arguments_.expected, "TABLE=FILE", "The rows that a sink should be left with");
    AddScriptSetting(test);
    AddSet(test);
  }

  void AddSetUp() {
    CLI::App& make =
        Add("credentials", CredentialsCommand, "Make a cluster's certificates and tokens", kCredentialsHelp);
    make.add_option("DIR", arguments_.new_directory, "A new directory")->type_name("")->required();
    AddRepeated(make, "--host", arguments_.hosts, "NAME", "A name or address that browsers or Prometheus use");

    const auto complete = [this](const Arguments& /*arguments*/, Console& console) {
      return Conclude(console.Write(CompletionScript(shell_, Outline())), console);
    };
    Add("completion", complete, "Print a script that completes these commands in your shell", kCompletionHelp)
        .add_option("SHELL", shell_, "bash, zsh or fish")
        ->type_name("")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}).description(""));
  }

  void AddHttp(CLI::App& command) {
    command.add_option("--http", arguments_.http, "Serve the dashboard and metrics here")->type_name("HOST:PORT");
  }

  void AddCredentials(CLI::App& command, const std::string& help) {
    command.add_option("--credentials", credentials_, help)->type_name("DIR")->take_last();
  }

  void AddOperations() {
    CLI::App& savepoint = AddInquiry("savepoint", SavepointCommand, "Save a copy of a job's state", kSavepointHelp);
    CLI::App& stop = AddInquiry("stop", StopCommand, "End a job at a savepoint", kStopHelp);
    for (CLI::App* command : {&savepoint, &stop}) {
      AddJobId(*command);
      command
          ->add_option("DIR", arguments_.savepoint_dir,
                       fmt::format("Where it goes (default: {})", opt::kSavepointDir.key))
          ->type_name("");
    }
    stop.add_flag("--drain", arguments_.drain, "End the input first, so that every window fires");

    CLI::App& rescale = AddInquiry("rescale", RescaleCommand, "Change a running job's parallelism",
                                   "Refused, with the job left as it is, if too few slots are free.");
    AddJobId(rescale);
    rescale.add_option("N", arguments_.new_parallelism, "The new parallelism")->type_name("")->required();
  }

  void AddDeployments() {
    CLI::App& upgrade =
        AddInquiry("upgrade", UpgradeCommand, "Replace a running job, and keep its state", kUpgradeHelp);
    AddJobId(upgrade);
    AddScript(upgrade);

    CLI::App& resume = AddInquiry("resume", ResumeCommand, "Take a failed or stopped job on", kResumeHelp);
    AddJobId(resume);
    AddScript(resume);
    resume.get_option("JOB")->required(false)->description("The job's edited script (default: the job as it was)");
    for (const char* flag : {"--init", "--define"}) resume.get_option(flag)->needs("JOB");

    for (CLI::App* command : {&upgrade, &resume}) {
      command->get_option("-p")->description("Subtasks of each operator (default: as before)");
      command->add_flag("--dry-run", arguments_.dry_run, "Only print what would become of the state");
      AddAllowDroppedState(*command);
    }

    CLI::App& apply = AddInquiry("apply", ApplyCommand, "Make the job of a name run a script", kApplyHelp);
    apply.add_option("NAME", arguments_.job_name, "The job's name")->type_name("")->required();
    AddScript(apply);
    apply.add_flag("--dry-run", arguments_.dry_run, "Only print what would be done");
    AddSavepointToStartFrom(apply);

    for (CLI::App* command : {&upgrade, &apply})
      command->add_flag("--backfill", arguments_.backfill, "Rebuild missing state from the sources' history");
  }

  void AddSavepointToStartFrom(CLI::App& command) {
    command.add_option("--from-savepoint", savepoint_, "Start with the state of this savepoint or kept checkpoint")
        ->type_name("PATH")
        ->check([](const std::string& path) { return path.empty() ? "the path is empty" : ""; });
    AddAllowDroppedState(command);
  }

  void AddAllowDroppedState(CLI::App& command) {
    command.add_flag("--allow-dropped-state", allow_dropped_state_, "Go on even if some state has no place in the job");
  }

  void AddInspect() {
    CLI::App& inspect = Add("inspect", InspectCommand, "Show what a savepoint or a checkpoint holds", kInspectHelp);
    inspect
        .add_option("PATH", arguments_.stored_path, "A savepoint, a checkpoint's file, or a job's checkpoint directory")
        ->type_name("")
        ->required();
    CLI::Option* const op =
        inspect.add_option("--operator", arguments_.operator_name, "Print the state of this operator as rows")
            ->type_name("UID|NAME");
    inspect.add_option("--table", arguments_.table_name, "Which of its tables (default: the first)")
        ->type_name("NAME")
        ->needs(op);
    AddFormat(inspect, {"table", "csv", "json"});
    AddSet(inspect);
  }

  void AddScript(CLI::App& command) {
    command.add_option("JOB", arguments_.job, "A SQL script, - for standard input, or a compiled C++ job")
        ->type_name("")
        ->required();
    command.add_option("ARGS", arguments_.job_arguments, "For a C++ job, after --")->type_name("");
    AddScriptSetting(command);
    AddParallelism(command);
    AddSet(command);
  }

  void AddScriptSetting(CLI::App& command) {
    AddRepeated(command, "-i,--init", arguments_.init_files, "FILE", "A script to run first");
    AddRepeated(command, "--define", arguments_.definitions, "NAME=VALUE", "The value of ${var:NAME}");
  }

  void AddParallelism(CLI::App& command) {
    command.add_option("-p,--parallelism", parallelism_, "Subtasks of each operator (default: 1)")
        ->type_name("N")
        ->take_last();
  }

  void AddSet(CLI::App& command) {
    AddRepeated(command, "--set", arguments_.assignments, "KEY=VALUE", "An option from `weir options`");
  }

  void AddFormat(CLI::App& command, const std::vector<std::string>& formats) {
    command.add_option("--format", format_, "How results are printed (default: table)")
        ->type_name(JoinText(formats, "|"))
        ->take_last()
        ->check(CLI::IsMember(formats).description(""));
  }

  void AddCoordinator(CLI::App& command) {
    command
        .add_option("--coordinator", arguments_.coordinators,
                    fmt::format("Where the cluster is (default: WEIR_COORDINATOR, or {})", arguments_.coordinators))
        ->type_name("HOST:PORT[,...]")
        ->take_last();
    AddCredentials(command, "What `weir credentials` made for clients (default: WEIR_CREDENTIALS)");
  }

  CLI::Option& AddJobId(CLI::App& command) {
    return *command.add_option("ID", arguments_.job_id, "A job's id, its unique beginning, or the job's name")
                ->type_name("")
                ->required();
  }

  CLI::App app_{"Weir runs Flink SQL, in one process or on a cluster.", "weir"};
  std::map<std::string, std::function<Command>> commands_;
  Arguments arguments_;
  std::string parallelism_;
  std::string savepoint_;
  std::string credentials_;
  std::string shell_;
  bool insecure_ = false;
  bool allow_dropped_state_ = false;
  std::string format_ = "table";
};

// A standard descriptor that is closed would go to the next file or socket, and results with it.
void OccupyStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace
}  // namespace weir

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws while it is set up only if it is misused.
int main(int argc, char** argv) {
  weir::OccupyStandardDescriptors();
  // A closed pipe or a file past its size limit gives an error where it is written.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  weir::Console console(STDOUT_FILENO, STDERR_FILENO);
  return static_cast<int>(weir::CommandLine().Execute({argv + 1, argv + argc}, console));
}
