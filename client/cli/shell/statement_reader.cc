#include "client/cli/shell/statement_reader.h"

#include <histedit.h>
#include <langinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <filesystem>
#include <set>
#include <utility>

#include "client/cli/shell/keyboard.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "sql/script_limits.h"

namespace weir {
namespace {

class PlainReader final : public StatementReader {
 public:
  explicit PlainReader(Language language) : language_(std::move(language)) {}

  bool is_interactive() const override { return false; }

  std::optional<std::string> Read(const std::stop_token& stop) override {
    std::string text;
    // Most lines cannot end a statement, and checking the whole text at each would be quadratic.
    bool may_end = true;
    while (const std::optional<char> byte = keyboard_.Next(stop)) {
      text += *byte;
      may_end |= *byte == ';';
      if (*byte == '\n' && std::exchange(may_end, false) && language_.is_complete(text)) return text;
      if (text.size() > sql::kMaxScriptBytes) return text;
    }
    if (stop.stop_requested()) return "";
    return text.empty() ? std::nullopt : std::optional(text);
  }

 private:
  const Language language_;
  Keyboard keyboard_;
};

// Empty if the user has no home.
std::filesystem::path HistoryPath() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return std::filesystem::path(state) / "weir/sql-history";
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::filesystem::path(home) / ".local/state/weir/sql-history" : "";
}

std::set<std::string> Completions(std::string_view prefix, const std::vector<std::string>& words) {
  std::set<std::string> matches;
  for (const std::string& word : words) {
    if (word.starts_with(prefix)) matches.insert(word);
  }
  // Keywords come in the case that the user types. A name is likelier to be meant, if one fits.
  if (!matches.empty()) return matches;
  for (const std::string& word : words) {
    if (word == ToUpper(word) && word.starts_with(ToUpper(prefix)))
      matches.insert(std::string(prefix) + ToLower(word.substr(prefix.size())));
  }
  return matches;
}

// libedit's own commands cannot be called, so they are bound to these keys, which are pushed back as input.
constexpr const char* kSubmitKeys = "\x18\x13";
constexpr const char* kLineUpKeys = "\x18\x10";
constexpr const char* kLineDownKeys = "\x18\x0e";
constexpr const char* kOlderKeys = "\x10";
constexpr const char* kNewerKeys = "\x0e";

class LineEditor final : public StatementReader {
 public:
  explicit LineEditor(Language language) : language_(std::move(language)) {
    constexpr int kRemembered = 1000;
    // SQL is UTF-8, whatever the locale says.
    // NOLINTBEGIN(concurrency-mt-unsafe): the shell makes its reader before it starts a thread.
    if (std::setlocale(LC_CTYPE, "") == nullptr || std::string_view(nl_langinfo(CODESET)) != "UTF-8")
      std::setlocale(LC_CTYPE, "C.UTF-8");
    // NOLINTEND(concurrency-mt-unsafe)
    HistEvent event{};
    history(history_.get(), &event, H_SETSIZE, kRemembered);
    history(history_.get(), &event, H_SETUNIQUE, 1);
    history(history_.get(), &event, H_LOAD, history_path_.c_str());
    editor_.reset(el_init("weir", stdin, stdout, stderr));
    EditLine* editor = editor_.get();
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_HIST, history, history_.get());
    el_set(editor, EL_PROMPT, +[](EditLine* /*editor*/) { return "weir> "; });
    el_set(editor, EL_GETCFN, +[](EditLine* from, wchar_t* key) { return Of(from).ReadKey(*key); });
    Bind({kSubmitKeys}, "ed-newline");
    Bind({kLineUpKeys}, "ed-prev-line");
    Bind({kLineDownKeys}, "ed-next-line");
    Bind({"^R"}, "em-inc-search-prev");
    Bind({"^W"}, "ed-delete-prev-word");
    Bind({"\\e[3~"}, "ed-delete-next-char");
    Define<&LineEditor::OnEnter>({"^M", "^J"}, "weir-enter");
    Define<&LineEditor::OnTab>({"^I"}, "weir-complete");
    Define<&LineEditor::OnUp>({"\\e[A", "\\eOA"}, "weir-up");
    Define<&LineEditor::OnDown>({"\\e[B", "\\eOB"}, "weir-down");
  }

  bool is_interactive() const override { return true; }

  std::optional<std::string> Read(const std::stop_token& stop) override {
    stop_ = stop;
    el_resize(editor_.get());
    int size = 0;
    const char* line = el_gets(editor_.get(), &size);
    if (line == nullptr || stop.stop_requested()) {
      std::fputs("\n", stdout);
      std::fflush(stdout);
      return stop.stop_requested() ? std::optional<std::string>("") : std::nullopt;
    }
    std::string text(TrimSpace(line));
    if (!text.empty() && language_.may_be_remembered(text)) Remember(text);
    return text;
  }

 private:
  using Keys = std::initializer_list<const char*>;

  static LineEditor& Of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, static_cast<void*>(&self));
    return *static_cast<LineEditor*>(self);
  }

  void Bind(Keys keys, const char* command) {
    for (const char* key : keys) el_set(editor_.get(), EL_BIND, key, command, nullptr);
  }

  template <int (LineEditor::*kHandler)()>
  void Define(Keys keys, const char* name) {
    const auto call =
        +[](EditLine* editor, int /*key*/) { return static_cast<unsigned char>((Of(editor).*kHandler)()); };
    el_set(editor_.get(), EL_ADDFN, name, name, call);
    Bind(keys, name);
  }

  int Push(const char* keys) {
    el_push(editor_.get(), keys);
    return CC_NORM;
  }

  // Gives 1, or 0 to end the line. Bytes that are not UTF-8 are dropped.
  int ReadKey(wchar_t& key) {
    std::mbstate_t state{};
    while (const std::optional<char> byte = keyboard_.Next(stop_)) {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): it is given a state of its own.
      const size_t used = std::mbrtowc(&key, &*byte, 1, &state);
      if (used <= 1) return 1;
      if (used == SIZE_MAX) state = {};
    }
    return 0;
  }

  // The text before the cursor, and after it.
  std::pair<std::string, std::string> Halves() {
    const LineInfo* line = el_line(editor_.get());
    return {{line->buffer, line->cursor}, {line->cursor, line->lastchar}};
  }

  int OnEnter() {
    const auto [before, after] = Halves();
    if (language_.is_complete(before + after)) return Push(kSubmitKeys);
    el_insertstr(editor_.get(), "\n");
    return CC_REFRESH;
  }

  int OnUp() { return Push(Halves().first.find('\n') != std::string::npos ? kLineUpKeys : kOlderKeys); }
  int OnDown() { return Push(Halves().second.find('\n') != std::string::npos ? kLineDownKeys : kNewerKeys); }

  int OnTab() {
    const std::string before = Halves().first;
    const bool quoted = std::ranges::count(before, '\'') % 2 == 1;
    const auto in_word = [&](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c >= 0x80 || (quoted && (c == '.' || c == '-'));
    };
    const std::string prefix(std::find_if_not(before.rbegin(), before.rend(), in_word).base(), before.end());
    if (prefix.empty()) {
      el_insertstr(editor_.get(), quoted ? "\t" : "  ");
      return CC_REFRESH;
    }
    const std::set<std::string> matches = Completions(prefix, language_.words(quoted));
    if (matches.empty()) return CC_REFRESH_BEEP;
    const std::string& first = *matches.begin();
    size_t shared = std::ranges::mismatch(first, *matches.rbegin()).in1 - first.begin();
    while (shared < first.size() && !StartsCharacter(first[shared])) --shared;
    if (shared > prefix.size())
      el_insertstr(editor_.get(), first.substr(prefix.size(), shared - prefix.size()).c_str());
    if (shared > prefix.size() || matches.size() == 1) return CC_REFRESH;
    std::fputs(("\n" + JoinText(std::vector(matches.begin(), matches.end()), "  ") + "\n").c_str(), stdout);
    return CC_REDISPLAY;
  }

  void Remember(const std::string& text) {
    HistEvent event{};
    history(history_.get(), &event, H_ENTER, text.c_str());
    std::error_code ignored;
    std::filesystem::create_directories(history_path_.parent_path(), ignored);
    history(history_.get(), &event, H_SAVE, history_path_.c_str());
  }

  const Language language_;
  const std::filesystem::path history_path_ = HistoryPath();
  const std::unique_ptr<History, void (*)(History*)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{nullptr, el_end};
  Keyboard keyboard_;
  std::stop_token stop_;
};

}  // namespace

std::unique_ptr<StatementReader> StatementReader::Make(Language language) {
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) return std::make_unique<LineEditor>(std::move(language));
  return std::make_unique<PlainReader>(std::move(language));
}

}  // namespace weir
