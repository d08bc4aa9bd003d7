// The connector 'filesystem'. See docs/files.md.
#include "common/connector/connector.h"
#include "common/format/format.h"
#include "connectors/filesystem/read/file_schema.h"
#include "connectors/filesystem/read/file_source.h"
#include "connectors/filesystem/write/file_sink.h"

namespace weir {
namespace {

std::vector<DeclaredOption> FileOptions() {
  using namespace declare;
  constexpr std::string_view kNoJava = "Weir cannot load Java classes";
  return {
      Path("path", "A file, a directory, a pattern of them, or an [`s3://` address](s3.md).").Required().LocatesRows(),
      kFormatOption.Required().LocatesRows(),
      Text("partition.default-name", "What stands for NULL in the name of a partition.")
          .Default("__DEFAULT_PARTITION__"),

      Text("source.path.regex-pattern", "Only files whose whole path matches are read."),
      Choice("source.on-change", "ignore|reread|append|diff",
             "What a changed file means. Without it, `diff` for a table with a primary key that is no change log, and "
             "else `ignore`.")
          .LocatesRows(),
      Duration("source.monitor-interval",
               "How often to look for changes. With it, the table is [watched](files.md#watching) and never ends.")
          .LocatesRows(VoidsPositions::kOnSetOrUnset),

      ByteSize("sink.rolling-policy.file-size", "A file is closed at this size.").Default("128 mb"),
      Duration("sink.rolling-policy.rollover-interval",
               "A file stays open across checkpoints until it is this old. Without it, each checkpoint closes it."),
      Duration("sink.rolling-policy.inactivity-interval", "A file that stays open is closed once it is this quiet.")
          .Default("30 min"),
      Text("sink.partition-commit.policy.kind", "`success-file` marks each complete partition with a file."),
      Text("sink.partition-commit.success-file.name", "The name of that file.").Default("_SUCCESS"),
      Choice("sink.partition-commit.trigger", "process-time|partition-time",
             "Whether a partition is complete by the clock, or by the watermark and the time in its name.")
          .Default("process-time"),
      Duration("sink.partition-commit.delay", "How long after its first row, or after that time.").Default("0"),
      Text("sink.partition-commit.watermark-time-zone", "The zone of that time.").Default("UTC"),
      Text("partition.time-extractor.timestamp-pattern",
           "That time's text, with a `$key` for each value that it uses. Without it, the first value."),
      Text("partition.time-extractor.timestamp-formatter",
           "A Java pattern for that text. Without it, `yyyy-MM-dd HH:mm:ss` or its date."),
      Choice("partition.time-extractor.kind", "default", "Flink's other kind needs a Java class."),
      Switch("auto-compaction", "A sink refuses `true`.").Default("false"),

      Refused("partition.time-extractor.class", kNoJava),
      Refused("sink.partition-commit.policy.class", kNoJava),
      Refused("sink.partition-commit.policy.class.parameters", kNoJava),
      OnlyTunesFlink("source.report-statistics"),
      OnlyTunesFlink("sink.shuffle-by-partition.enable"),
      OnlyTunesFlink("sink.rolling-policy.check-interval"),
      OnlyTunesFlink("compaction.file-size"),
      OnlyTunesFlink("compaction.parallelism"),
  };
}

TableSpec TableOfLines(const std::string& directory) {
  return {.row_type = Type::Row({{"line", Type::String()}}),
          .options = {{"connector", "filesystem"}, {"path", directory}, {"format", "raw"}}};
}

}  // namespace

Connector FileConnector() {
  return {.name = "filesystem",
          .make_source = MakeFileSource,
          .make_sink = MakeFileSink,
          .options = FileOptions(),
          .infer_row_type = InferFileRowType,
          .table_of_lines = TableOfLines};
}

}  // namespace weir
