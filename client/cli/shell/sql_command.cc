// `weir sql`, the shell.
#include <algorithm>
#include <optional>

#include "client/cli/commands/commands.h"
#include "client/cli/precedents.h"
#include "client/cli/script_run.h"
#include "client/cli/shell/statement_reader.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/storage/file_system.h"
#include "sql/masking.h"
#include "sql/parse/lexer.h"
#include "sql/session.h"

namespace weir {
namespace {

constexpr const char* kShellHelp = R"(A statement ends with a semicolon. Until then, Enter begins a new line.

  Tab         completes a keyword, function, table, column or option
  Up, Down    move between lines, and through earlier statements
  Ctrl-R      searches those
  Ctrl-C      stops the query, or drops what you have typed
  Ctrl-D      leaves, as do QUIT and EXIT

SHOW TABLES, DESCRIBE, EXPLAIN and SET work as in Flink. To see each change rather than a table:
  SET 'sql-client.execution.result-mode' = 'changelog';
)";

// The parallelism of later statements is not known, and a slot costs nothing.
constexpr int kEmbeddedSlots = 32768;

enum class ShellWord : uint8_t { kNone, kQuit, kHelp, kClear };

// What was typed: statements, and perhaps a word for the shell itself after them.
struct Input {
  std::string_view statements;
  ShellWord word = ShellWord::kNone;
};

Input SplitInput(std::string_view text) {
  const std::vector<sql::Token> tokens =
      sql::Tokenize(sql::SourceText::OfFile("", text)).value_or(std::vector<sql::Token>(1));
  const auto ends_statement = [&](size_t at) {
    return tokens[at].kind == sql::Token::Kind::kSymbol && tokens[at].text == ";";
  };
  size_t end = tokens.size() - 1;
  if (end > 0 && ends_statement(end - 1)) --end;
  if (end == 0 || (end > 1 && !ends_statement(end - 2)) || tokens[end - 1].kind != sql::Token::Kind::kWord)
    return {text};
  const sql::Token& last = tokens[end - 1];
  const std::string_view before = text.substr(0, last.span.begin);
  if (last.text == "QUIT" || last.text == "EXIT") return {before, ShellWord::kQuit};
  if (last.text == "HELP") return {before, ShellWord::kHelp};
  return last.text == "CLEAR" ? Input{before, ShellWord::kClear} : Input{text};
}

std::vector<std::string> OptionKeys() {
  std::vector<std::string> keys;
  for (const OptionSpec* option : AllOptions()) keys.emplace_back(option->key);
  return keys;
}

class SqlShell {
 public:
  SqlShell(const Arguments& arguments, Options options, ScriptSetting setting, Console& console)
      : arguments_(arguments),
        options_(std::move(options)),
        init_files_(std::move(setting.init_files)),
        console_(console),
        session_(
            SqlSession::Make(options_, std::move(setting.variables),
                             [this](size_t /*step*/, const Options& in_force) { return PrecedentUnder(in_force); })),
        reader_(StatementReader::Make(Language())) {}

  ExitStatus Run() {
    Rearm();
    if (const Status connected = Connect(); !connected.ok())
      return Conclude(connected, console_, ExitStatusFor(connected));
    for (const ScriptFile& file : init_files_) {
      if (const ExitStatus outcome = Execute(file.text, file.name); outcome != ExitStatus::kDone) return outcome;
    }
    if (reader_->is_interactive()) {
      console_.NoteVerbatim(fmt::format("Weir SQL, {}. Type HELP for help, and QUIT to leave.",
                                        cluster_ ? "in this process" : "on " + arguments_.coordinators));
    }
    return Converse();
  }

 private:
  StatementReader::Language Language() {
    return {
        .is_complete =
            [](std::string_view text) { return SplitInput(text).word != ShellWord::kNone || !sql::IsCutShort(text); },
        .may_be_remembered = [](std::string_view text) { return sql::MaskSecrets(text) == text; },
        .words = [this](bool quoted) { return quoted ? OptionKeys() : session_->Vocabulary(); }};
  }

  // If the coordinator does not answer, a job's submission is going to say so.
  Precedent PrecedentUnder(const Options& in_force) {
    if (!in_force.Has(opt::kSavepointPath)) return {};
    CoordinatorClient client(config_.coordinators, console_, interrupts_->token());
    return FindPrecedent("", in_force, client).value_or(Precedent());
  }

  // Makes the next Ctrl-C the first again.
  void Rearm() {
    interrupts_.emplace(console_);
    if (cluster_) interrupts_->BeforeExit(cluster_->Cleanup());
  }

  Status Connect() {
    config_.format = arguments_.format;
    if (arguments_.names_cluster) {
      if (!arguments_.http.empty())
        return InvalidArgument("--http is for a shell without a cluster, which has its own");
      WEIR_ASSIGN_OR_RETURN(config_.coordinators, ParseCoordinators(arguments_.coordinators));
      return CoordinatorClient(config_.coordinators, console_, interrupts_->token()).ListWorkers().status();
    }
    const LocalClusterConfig local{.slots = kEmbeddedSlots, .options = options_, .http = arguments_.http};
    WEIR_ASSIGN_OR_RETURN(cluster_, StartEmbeddedCluster(local, console_));
    interrupts_->BeforeExit(cluster_->Cleanup());
    config_.coordinators = {cluster_->address()};
    config_.embedded = true;
    return OkStatus();
  }

  // Without a terminal, it is as a script: an error or an interrupt ends it.
  ExitStatus Converse() {
    for (bool first = true;; first = false) {
      if (interrupts_->token().stop_requested()) {
        if (interrupts_->terminated() || !reader_->is_interactive()) return ExitStatus::kDone;
        Rearm();
      }
      const std::optional<std::string> text = reader_->Read(interrupts_->token());
      if (!text) return ExitStatus::kDone;
      const auto [statements, word] = SplitInput(*text);
      const ExitStatus outcome = Execute(statements, first || reader_->is_interactive() ? "<input>" : "");
      if (outcome != ExitStatus::kDone && !reader_->is_interactive()) return outcome;
      if (word == ShellWord::kQuit) return ExitStatus::kDone;
      if (word == ShellWord::kHelp) console_.NoteVerbatim(kShellHelp);
      if (word == ShellWord::kClear && console_.Screen()) console_.Write("\x1b[H\x1b[2J").IgnoreError();
    }
  }

  ExitStatus Execute(std::string_view text, const std::string& file_name) {
    ExitStatus outcome = ExitStatus::kDone;
    const Status planned = session_->Execute(text, file_name, [&](Script script) {
      outcome = RunStatement(std::move(script));
      return outcome == ExitStatus::kDone && !interrupts_->token().stop_requested();
    });
    if (planned.ok()) return outcome;
    console_.NoteVerbatim(Message(planned));
    return ExitStatus::kRefused;
  }

  ExitStatus RunStatement(Script script) {
    const std::optional<LoadedScript> loaded = CompleteScript(std::move(script), "shell", console_);
    if (!loaded) return ExitStatus::kRefused;
    NoteIdleOptions(*loaded, cluster_ ? options_ : Options(), console_);
    // The shell's own worker reaches S3 as the session does.
    if (cluster_ && std::ranges::any_of(loaded->steps, HasJob)) FileSystem::Configure(loaded->daemon_options);
    JobRunnerConfig config = config_;
    config.detached = !cluster_ && std::ranges::any_of(loaded->steps, [](const ScriptStep& step) {
      return !step.result_type && !step.options.Switch(opt::kDmlSync);
    });
    return RunScript(*loaded, config, nullptr, console_, *interrupts_);
  }

  const Arguments& arguments_;
  const Options options_;
  const std::vector<ScriptFile> init_files_;
  Console& console_;
  const std::unique_ptr<SqlSession> session_;
  const std::unique_ptr<StatementReader> reader_;
  std::optional<Interrupts> interrupts_;
  // Null on a cluster.
  std::unique_ptr<LocalCluster> cluster_;
  JobRunnerConfig config_;
};

}  // namespace

ExitStatus SqlCommand(const Arguments& arguments, Console& console) {
  std::optional<Options> options = LoadClientOptions(arguments, console);
  std::optional<ScriptSetting> setting = options ? LoadScriptSetting(arguments, console) : std::nullopt;
  if (!setting) return ExitStatus::kRefused;
  return SqlShell(arguments, *std::move(options), *std::move(setting), console).Run();
}

}  // namespace weir
