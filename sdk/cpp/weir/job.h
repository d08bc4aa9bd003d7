// The entry point of a library, and where its streams begin.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weir/functions.h"
#include "weir/stream.h"

// Defines the library's job: WEIR_JOB(job) { job.ReadCsv<Trade>("trades.csv").Print(); }
//
// The client runs the body to plan the job, and each worker runs it again to find the functions. So it must build the
// same steps wherever it runs, from nothing but the job's arguments.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument names a parameter.
#define WEIR_JOB(job) WEIR_DETAIL_ENTRY(::weir::Job& job)

// Defines a library of functions, for CREATE FUNCTION: WEIR_FUNCTIONS(functions) { functions.Scalar("f", F); }
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define WEIR_FUNCTIONS(functions) WEIR_DETAIL_ENTRY(const ::weir::Functions& functions)

#define WEIR_DETAIL_ENTRY(parameter)                                                                                 \
  static void WeirDefine(parameter);                                                                                 \
  extern "C" [[gnu::visibility("default")]] const ::weir::abi::Stamp weir_stamp = {                                  \
      ::weir::abi::kVersion, WEIR_SDK_VERSION, ::weir::abi::kStandardLibrary};                                       \
  extern "C" [[gnu::visibility("default")]] ::weir::abi::Module* weir_build(const std::vector<std::string>& words) { \
    return ::weir::Job::Build(words, WeirDefine);                                                                    \
  }                                                                                                                  \
  static void WeirDefine(parameter)

namespace weir::inline sdk {

// A stream that is read from a connector.
template <typename T>
class SourceStream : public Stream<T> {
 public:
  using Stream<T>::Stream;

  // Any option of its connector or format.
  SourceStream Option(const std::string& key, std::string value) const {
    table().options[key] = std::move(value);
    return *this;
  }
  // Looks at the files this often, and never ends. A file that has changed is read again whole; as Change<T>, it gives
  // what has changed. Option("source.on-change", "append") follows files as they grow.
  SourceStream Watch(Duration interval) const {
    table().options.emplace("source.on-change", detail::kIsChange<T> ? "diff" : "reread");
    return Option("source.monitor-interval", std::to_string(interval.count()) + " ms");
  }
  SourceStream PrimaryKey(std::vector<std::string> columns) const {
    table().primary_key = std::move(columns);
    return *this;
  }

 private:
  detail::TableDraft& table() const { return *this->tap().step().table; }
};

class Job {
 public:
  using Place = detail::Place;

  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  // The value of --name=value or --name value, among the arguments after "--". One that the job never asks for is
  // refused.
  std::string Argument(const std::string& name, const std::string& otherwise);
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Number Argument(const std::string& name, Number otherwise) {
    if constexpr (std::is_same_v<Number, bool>) return Switch(name).value_or(otherwise);
    if constexpr (std::is_floating_point_v<Number>) return static_cast<Number>(Real(name).value_or(otherwise));
    using Limits =
        std::numeric_limits<std::conditional_t<(std::is_integral_v<Number> && sizeof(Number) < 8), Number, int64_t>>;
    const std::optional<int64_t> given = Integer(name, std::is_signed_v<Number> ? Limits::min() : 0, Limits::max());
    return given ? static_cast<Number>(*given) : otherwise;
  }
  // All of them, for a job that reads them itself.
  const std::vector<std::string>& arguments();

  // Sets an option of the job, as SET does.
  void Set(const std::string& key, const std::string& value, Place place = Place::current());

  // Reads any connector of SQL's. The record's fields are the columns; for a Row, they are inferred from the data.
  template <typename T>
  SourceStream<T> Read(Options options, Place place = Place::current()) {
    return SourceStream<T>(
        detail::StreamOf<T>(*graph_, graph_->AddSource(detail::RowType<T>(), std::move(options), place)));
  }
  // A file, a directory or a pattern. A struct's fields are found by a header if there is one, and otherwise by
  // position.
  template <typename T>
  SourceStream<T> ReadCsv(const std::string& path, Place place = Place::current()) {
    return Read<T>({{"connector", "filesystem"}, {"format", "csv"}, {"path", path}}, place);
  }

  // See Source.
  template <typename UserSource>
  auto AddSource(UserSource source, Place place = Place::current()) {
    constexpr bool kSound =
        requires(typename UserSource::Position position, SourceOutput<typename UserSource::Record> output) {
          { source.Read(position, output) } -> std::same_as<Progress>;
        };
    static_assert(kSound,
                  "weir: a source derives from weir::Source<Record, Position>, and has weir::Progress Read(Position&, "
                  "weir::SourceOutput<Record>&)");
    if constexpr (kSound) {
      using T = typename UserSource::Record;
      static_assert(!detail::kIsChange<T>,
                    "weir: a source gives only inserts; give the kind as a field, and Map it to a weir::Change");
      detail::RequireStorable<T>();
      detail::RequireStorable<typename UserSource::Position>();
      SourceStream<T> stream = Read<T>({{"connector", "cpp"}, {"bounded", source.Bounded() ? "true" : "false"}}, place);
      if constexpr (detail::Storable<T> && detail::Storable<typename UserSource::Position>)
        Attach(std::move(source), stream.tap().step());
      return stream;
    } else {
      return SourceStream<detail::Mistake>(detail::Tap());
    }
  }
  template <typename T>
  SourceStream<T> FromElements(std::vector<T> elements, Place place = Place::current()) {
    return AddSource(detail::Elements<T>{{}, std::make_shared<const std::vector<T>>(std::move(elements))}, place);
  }

  // Runs statements. Their INSERTs, and a query, whose result is printed, become parts of this job.
  void Sql(std::string statements, Place place = Place::current());
  [[nodiscard]] Table Query(const std::string& query, Place place = Place::current());
  // A table or a view that Sql or Table::Register has declared.
  [[nodiscard]] Table From(const std::string& name) { return {*graph_, name}; }
  // The job's SQL and tables can call these.
  [[nodiscard]] Functions functions() { return Functions(*graph_); }

  // For WEIR_JOB and WEIR_FUNCTIONS.
  static abi::Module* Build(const std::vector<std::string>& arguments, void (*define)(Job&));
  static abi::Module* Build(const std::vector<std::string>& arguments, void (*define)(const Functions&));

 protected:
  explicit Job(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {}

  std::unique_ptr<detail::Graph> graph_ = std::make_unique<detail::Graph>();

 private:
  template <typename UserSource>
  static void Attach(UserSource source, detail::Step& step) {
    step.make_reader = [source](std::string_view position) {
      return std::make_unique<detail::SplitReader<UserSource>>(source, position);
    };
    step.table->list_splits = [source = std::move(source)]() mutable {
      std::vector<std::string> splits;
      for (const typename UserSource::Position& position : source.Splits())
        detail::Pack(position, splits.emplace_back());
      return splits;
    };
  }

  // A switch may stand without a value.
  std::optional<std::string> Find(const std::string& name, bool is_switch = false);
  std::optional<bool> Switch(const std::string& name);
  std::optional<int64_t> Integer(const std::string& name, int64_t least, int64_t most);
  std::optional<double> Real(const std::string& name);
  void RefuseUnusedArguments() const;

  const std::vector<std::string> arguments_;
  std::set<size_t> used_;
  std::set<std::string> asked_;
};

}  // namespace weir::inline sdk
