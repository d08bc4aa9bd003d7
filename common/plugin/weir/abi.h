// The boundary between Weir's programs and a user's library. Users never need it.
//
// It is compiled into both, so any change to it needs a new kVersion. The library's code may throw,
// and the engine catches. A library links nothing of the engine's, and the engine sees no user's type.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weir::abi {

inline constexpr uint32_t kVersion = 2;
// Stored jobs keep their libraries, so the engine also loads those of earlier versions, to which this only appends.
inline constexpr uint32_t kOldestVersion = 1;

#if defined(_LIBCPP_VERSION)
inline constexpr const char* kStandardLibrary = "libc++";
#elif defined(_GLIBCXX_DEBUG)
inline constexpr const char* kStandardLibrary = "libstdc++ in debug mode";
#elif _GLIBCXX_USE_CXX11_ABI
inline constexpr const char* kStandardLibrary = "libstdc++";
#else
inline constexpr const char* kStandardLibrary = "libstdc++ with its old ABI";
#endif

// The library exports one as `weir_stamp`. This struct alone never changes.
struct Stamp {
  uint32_t version;
  const char* release;
  const char* standard_library;
};

// Times are milliseconds since 1970, but in columns.
inline constexpr int64_t kNoTime = INT64_MIN;
inline constexpr int64_t kEndOfTime = INT64_MAX;

// A failure that a restart may cure. Any other exception fails the job.
class Transient : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Thrown through the library's code when the engine has failed, and remembers why.
struct Interruption {};

// ---- Data

// The numbers are those of the engine's types.
enum class Kind : uint8_t {
  // Known only once the job is planned.
  kDynamic = 0,
  kBoolean = 1,
  kTinyInt = 2,
  kSmallInt = 3,
  kInt = 4,
  kBigInt = 5,
  kFloat = 6,
  kDouble = 7,
  kDecimal = 8,
  kChar = 9,
  kVarchar = 10,
  kBinary = 11,
  kVarbinary = 12,
  kDate = 13,
  kTime = 14,
  kTimestamp = 15,
  kTimestampLtz = 16,
  kIntervalMonths = 17,
  kIntervalMillis = 18,
  kArray = 19,
  kMap = 20,
  kMultiset = 21,
  kRow = 22,
};

struct Type {
  Kind kind = Kind::kDynamic;
  int32_t precision = 0;
  int32_t scale = 0;
  bool nullable = false;
  // Of a field of a ROW.
  std::string name;
  // A ROW's fields, an ARRAY's element, or a MAP's key and value.
  std::vector<Type> fields;

  friend bool operator==(const Type& a, const Type& b) = default;
};

// The elements of a list, in its column's children.
struct Range {
  uint32_t offset = 0;
  uint32_t size = 0;
};

// A view of values: bool; int64_t for integers, days, and timestamps up to precision 6 in microseconds;
// double; __int128 for decimals and finer timestamps; std::string_view; Range; or none for a ROW.
// Where a ROW is NULL, so are its fields.
struct Column {
  size_t size = 0;
  const void* values = nullptr;
  // Null if no value is NULL.
  const bool* nulls = nullptr;
  std::vector<Column> children;
};

enum class Change : uint8_t { kInsert = 0, kUpdateBefore = 1, kUpdateAfter = 2, kDelete = 3 };

struct Rows {
  // A ROW that is never NULL.
  Column records;
  // Null without event time.
  const int64_t* times = nullptr;
  // Null if all are inserts.
  const Change* changes = nullptr;
  // For a keyed operator's input: the number of each row's key in this round.
  const uint32_t* keys = nullptr;
  // For an output: if not null, the columns of these rows of the present input come before those of `records`.
  const uint32_t* taken = nullptr;
};

// ---- Operators

enum class Clock : uint8_t { kEvent, kProcessing };

struct StateDeclaration {
  std::string name;
  // An ordered map of items for each key, or else one value.
  bool is_map = false;
  // A ROW whose first field is what values hold, in the engine's row encoding. A second describes the items' keys.
  Type type;
  int64_t ttl_ms = 0;
  // Called if the state was stored with another type. It throws, or gives what converts each value.
  using Converter = std::function<void(std::string_view stored, std::string& value)>;
  std::function<Converter(const Type& stored)> migrate;
};

struct Setting {
  std::string job_id;
  uint32_t attempt = 0;
  uint32_t subtask = 0;
  uint32_t parallelism = 1;
  size_t batch_rows = 0;
  std::vector<Type> inputs;
  std::vector<Type> outputs;
  bool keyed = false;
  bool timed = false;
  // What Operator::Snapshot gave for the restored checkpoint, from all subtasks of that time.
  std::span<const std::string> restored;
};

// What the engine does for one subtask of an operator. For that subtask's thread, unless a method says otherwise.
//
// State is reached in rounds. A round numbers some keys from 0, and ends with Operator::EndRound.
// A view of a key lasts for the round. Any other lasts until the next call, and is no argument for it, as state may
// move to disk then. An operator without keys has the one key 0.
class Host {
 public:
  virtual ~Host() = default;

  virtual const Setting& setting() const = 0;
  virtual int64_t Watermark() const = 0;
  virtual int64_t Now() const = 0;
  virtual void Emit(uint32_t output, const Rows& rows) = 0;
  virtual void EmitWatermark(int64_t watermark) = 0;
  virtual void CountLate(size_t rows) = 0;
  // Throws if the task is to end. For long waits.
  virtual void CheckCancelled() = 0;
  // Has NextWakeUp asked again. For any thread.
  virtual void Wake() = 0;
  // Runs work on any thread, and lays a crash in it to this operator. It may outlive the host.
  using Runner = std::function<void(const std::function<void()>& work)>;
  virtual Runner MakeRunner() const = 0;

  // Gives the table's number. Only while the operator is made.
  virtual uint32_t Declare(const StateDeclaration& declaration) = 0;
  // In the engine's key encoding.
  virtual std::string_view Key(uint32_t key) const = 0;
  virtual std::optional<std::string_view> GetValue(uint32_t table, uint32_t key) = 0;
  // No value erases it.
  virtual void PutValue(uint32_t table, uint32_t key, std::optional<std::string_view> value) = 0;
  virtual std::optional<std::string_view> GetItem(uint32_t table, uint32_t key, std::string_view item) = 0;
  virtual void PutItem(uint32_t table, uint32_t key, std::string_view item, std::optional<std::string_view> value) = 0;
  virtual size_t CountItems(uint32_t table, uint32_t key) = 0;
  // The first item at or after `from`, with its value.
  virtual std::optional<std::pair<std::string_view, std::string_view>> SeekItem(uint32_t table, uint32_t key,
                                                                                std::string_view from) = 0;
  // Rises, also across restores.
  virtual int64_t NextSequence() = 0;
  virtual void SetTimer(Clock clock, uint32_t key, int64_t time) = 0;
  virtual void DeleteTimer(Clock clock, uint32_t key, int64_t time) = 0;
  // Calls the operator for all timers of the clock, in rounds of their own. Only from Operator::Finish.
  virtual void FireAllTimers(Clock clock) = 0;
  // For a broadcast state: the changes that it has emitted make a whole table. Since version 2.
  virtual void EmitVersionEnd() = 0;
};

class Operator {
 public:
  virtual ~Operator() = default;

  // Every call but those of a checkpoint comes within a round.
  virtual void BeginRound(size_t /*keys*/) {}
  virtual void EndRound() {}
  virtual void Process(uint32_t input, const Rows& rows) = 0;
  virtual void OnTimer(Clock /*clock*/, uint32_t /*key*/, int64_t /*time*/) {}
  // After the timers that it makes due.
  virtual void OnWatermark(int64_t /*watermark*/) {}
  // The changes that have come over an input of versions make a whole table.
  virtual void EndVersion() {}
  virtual int64_t NextWakeUp() const { return kEndOfTime; }
  virtual void WakeUp() {}
  virtual void Finish() {}

  // The state that has no key.
  virtual std::vector<std::string> Snapshot(uint64_t /*checkpoint*/) { return {}; }
  // For this checkpoint and all before it. May be repeated.
  virtual void Commit(uint64_t /*checkpoint*/) {}
};

// Reads one split of a user's source.
class Reader {
 public:
  struct Result {
    // A ROW, which lasts until the next call.
    Column records;
    bool ended = false;
    // If not 0, nothing more is expected for this long.
    int64_t wait_ms = 0;
  };

  virtual ~Reader() = default;
  virtual Result Read(size_t max_rows) = 0;
  virtual std::string Position() const = 0;
};

// ---- Functions for SQL

struct Signature {
  enum class Role : uint8_t { kScalar, kTable, kAggregate };

  std::string name;
  Role role = Role::kScalar;
  // A row with NULL for an argument that is not nullable gives NULL, or is left out of an aggregate.
  std::vector<Type> arguments;
  // For a table function, an ARRAY of ROWs.
  Type result;
  // Equal arguments may give different results.
  bool varies = false;
  // An aggregate can take rows back.
  bool retracts = false;
};

// For one thread. A column that it gives lasts until its next call. An empty state has had no rows.
class Function {
 public:
  virtual ~Function() = default;

  // `arguments` is a ROW. `skip` is null, or flags the rows whose results nobody reads.
  virtual Column Call(const Column& /*arguments*/, const uint8_t* /*skip*/) { return {}; }

  // Applies rows[i] to states[groups[i]]. `changes` is as in Rows.
  virtual void Accumulate(const Column& /*arguments*/, const Change* /*changes*/, std::span<const uint32_t> /*rows*/,
                          std::span<const uint32_t> /*groups*/, std::span<std::string> /*states*/) {}
  virtual void Merge(std::string& /*state*/, std::string_view /*other*/) {}
  virtual Column Results(std::span<const std::string_view> /*states*/) { return {}; }
};

// ---- Jobs

// A step in the description of a job. Streams are named by the number of their node.
struct Node {
  enum class Role : uint8_t {
    // Statements. Their INSERTs and their one query, if any, are what the job runs.
    kSql,
    // The stream of the rows of the query in `text`, as `outputs[0]`.
    kFromTable,
    // Makes a view called `text` of its input.
    kToTable,
    // Makes a temporal table function called `name` of the table or view called `text`.
    kTemporalFunction,
    kOperator,
    kUnion,
  };
  enum class Spread : uint8_t {
    kForward,
    kRebalance,
    kByKey,
    kToAll,
    kToOne,
    // To one subtask, from sources that mark each whole version of their table and that the job does not wait for.
    kVersionsToOne,
    // To all subtasks, from a node that calls Host::EmitVersionEnd.
    kVersionsToAll,
  };
  struct Input {
    uint32_t node = 0;
    uint32_t output = 0;
    Spread spread = Spread::kForward;
    // For kByKey, the key's column. If absent, it is the last one, which is no part of the record.
    std::optional<uint32_t> key;
  };

  Role role = Role::kSql;
  // Where the user's code added it, as "file:line".
  std::string place;
  // For kOperator, the columns of a dynamic output, as in DDL.
  std::string text;
  std::vector<Input> inputs;
  // ROWs. A sink has none.
  std::vector<Type> outputs;

  std::string name;
  std::string uid;
  uint32_t parallelism = 0;
  // Its main output has its first input's columns before its own.
  bool extends_input = false;
  // It gives rows their event time, and emits watermarks.
  bool assigns_time = false;
  // It emits all watermarks itself.
  bool owns_watermarks = false;
  bool needs_time = false;
  // It keeps no state, and gives what it emits the change of the row that it came from.
  bool passes_changes = false;
  bool keeps_state_after_end = false;
  bool emits_changes = false;
  // For kFromTable: match columns by position rather than by name.
  bool by_position = false;

  // For kToTable: the columns that are to hold event time and processing time.
  // For kTemporalFunction: the time attribute, and the key.
  std::string time_column;
  std::string processing_time_column;
  std::vector<std::string> primary_key;
};

// What a library's entry point has built. Immutable, so any thread may use it.
class Module {
 public:
  virtual ~Module() = default;

  // Only the client asks. `library_id` is for the options of tables that the library reads itself.
  virtual std::vector<Node> Describe(const std::string& library_id) const = 0;
  virtual std::span<const Signature> functions() const = 0;

  virtual std::unique_ptr<Operator> MakeOperator(uint32_t node, Host& host) const = 0;
  virtual std::unique_ptr<Reader> MakeReader(uint32_t node, std::string_view position) const = 0;
  virtual std::unique_ptr<Function> MakeFunction(uint32_t index) const = 0;
};

// The library exports one as `weir_build`. The caller owns the result.
using Build = Module*(const std::vector<std::string>& arguments);

}  // namespace weir::abi
