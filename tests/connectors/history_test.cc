// Each period of a table's history has exactly the rows that a job read between two of its checkpoints.
#include "common/connector/history.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "formats/compression/compression.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::HasSubstr;
using Lines = std::multiset<std::string>;
using TableOptionList = std::map<std::string, std::string>;

const Type& RowType() {
  static const Type type = Type::Row({{"id", Type::BigInt()}, {"note", Type::String()}});
  return type;
}

TableSpec TableWith(const TableOptionList& options) {
  return {.name = "t", .row_type = RowType(), .options = {options.begin(), options.end()}};
}

// Reads a table that ends as a job would, and restores it at another parallelism after each step.
class ReadingJob {
 public:
  explicit ReadingJob(const TableOptionList& options)
      : source_(Must(MakeSource(TableWith(options)))),
        place_(Must(source_->MakeEnumerator({})->Begin())),
        origin_(source_->history()->OriginOf(place_)) {}

  [[nodiscard]] bool ended() const { return place_.splits.empty(); }

  Lines Step(std::mt19937_64& random) {
    before_ = steps_++ == 0 ? std::nullopt : std::optional(place_);
    const Handout handout = Must(source_->MakeEnumerator({.subtasks = 1 + (steps_ % 3)})->Resume(place_));
    place_ = {};
    const std::unique_ptr<Reader> reader = source_->MakeReader({.read_type = RowType()});
    Lines rows;
    for (const Split& split : handout.splits) Read(*reader, split, random() % 3000, rows, place_.splits);
    return rows;
  }

  [[nodiscard]] StatusOr<std::vector<Split>> SplitsOfLastStep() const {
    const Period period = {origin_, before_ ? &*before_ : nullptr, ended() ? nullptr : &place_};
    return source_->history()->SplitsOf(period, {.subtasks = 2});
  }

  // Each split is closed and opened again all the time.
  Lines ReplayLastStep(std::mt19937_64& random) const {
    const std::unique_ptr<Reader> reader = source_->history()->MakeReader({.read_type = RowType()});
    Lines rows;
    for (std::vector<Split> splits = Must(SplitsOfLastStep()); !splits.empty();) {
      for (const Split& split : std::exchange(splits, {})) Read(*reader, split, 1 + (random() % 500), rows, splits);
    }
    return rows;
  }

 private:
  static void Read(Reader& reader, const Split& split, size_t count, Lines& rows, std::vector<Split>& rest) {
    const std::unique_ptr<SplitReader> open = Must(reader.Open(split));
    for (size_t left = count; left > 0;) {
      const ReadResult result = Must(open->Read(left));
      for (std::string& row : RowsOf(result.batch)) rows.insert(std::move(row));
      left -= result.batch.size;
      if (result.ended) return;
    }
    rest.push_back(open->Remaining());
  }

  std::unique_ptr<Source> source_;
  Enumeration place_;
  std::string origin_;
  std::optional<Enumeration> before_;
  uint32_t steps_ = 0;
};

constexpr size_t kRows = 8000;

void ExpectExactStretches(const TableOptionList& options, size_t rows = kRows) {
  std::mt19937_64 random(rows);
  ReadingJob job(options);
  size_t total = 0;
  while (!job.ended()) {
    const Lines read = job.Step(random);
    ASSERT_TRUE(job.ReplayLastStep(random) == read) << "after " << total << " rows";
    total += read.size();
  }
  EXPECT_EQ(total, rows);
}

class FileHistoryTest : public ::testing::Test {
 protected:
  [[nodiscard]] TableOptionList Files(TableOptionList more) const {
    more.insert({{"connector", "filesystem"}, {"path", directory_.path()}});
    return more;
  }

  void WriteWithSink(const TableOptionList& options) const {
    const std::unique_ptr<Sink> sink = Must(MakeSink(TableWith(options)));
    const SinkContext context = {.job_id = "job", .operator_uid = "sink", .attempt = 1};
    const std::unique_ptr<Committer> committer = Must(sink->OpenCommitter(context));
    ASSERT_OK(committer->Recover({}).status());
    const std::unique_ptr<SinkWriter> writer = Must(sink->OpenWriter({context}));
    std::vector<std::string> rows(kRows);
    for (size_t id = 0; id < kRows; ++id) rows[id] = fmt::format("{}, a note of some length about {}", id, id);
    ASSERT_OK(writer->Write(BatchOf(RowType(), rows)));
    ASSERT_OK(committer->Commit(Must(writer->Prepare(1, /*closing=*/true))).status());
  }

  void Save(std::string_view name, const std::string& first, std::string_view row, std::string_view between,
            const std::string& last) const {
    std::ofstream file(directory_ / name, std::ios::binary);
    file << first;
    for (size_t id = 0; id < kRows; ++id) file << (id > 0 ? between : "") << fmt::format(fmt::runtime(row), id);
    file << last;
  }

  TempDir directory_;
};

TEST_F(FileHistoryTest, PackedText) {
  std::string text;
  for (size_t id = 0; id < kRows; ++id) text += fmt::format("{},x\n", id);
  std::string packed;
  ASSERT_OK(CompressBlock(Compression::kGzip, text, packed));
  std::ofstream(directory_ / "a.csv.gz", std::ios::binary) << packed;
  ExpectExactStretches(Files({{"format", "csv"}}));
}

TEST_F(FileHistoryTest, AvroInTheMiddleOfItsBlocks) {
  WriteWithSink(Files({{"format", "avro"}}));
  ExpectExactStretches(Files({{"format", "avro"}}));
}

TEST_F(FileHistoryTest, JsonInTheMiddleOfAnArray) {
  Save("a.json", "[", R"({{"id": {}, "note": "x"}})", ", ", "]");
  ExpectExactStretches(Files({{"format", "json"}}));
}

TEST_F(FileHistoryTest, CsvWithHeadersAndNoLastLineBreak) {
  Save("a.csv", "note,id\r\n", "\"two\nlines\",{}", "\r\n", "");
  Save("b.csv", "\xEF\xBB\xBFid,note\n", "{},é", "\n", "\n");
  ExpectExactStretches(Files({{"format", "csv"}, {"csv.header", "true"}}), 2 * kRows);
}

TEST_F(FileHistoryTest, TextThatIsConverted) {
  Save("a.csv", "", "{},\xE9", "\n", "\n");
  ExpectExactStretches(Files({{"format", "csv"}, {"csv.encoding", "ISO-8859-1"}}));
}

TEST_F(FileHistoryTest, NamesAFileThatHasChangedOrGone) {
  Save("a.csv", "", "{},x", "\n", "\n");
  std::mt19937_64 random(kRows);
  ReadingJob job(Files({{"format", "csv"}}));
  job.Step(random);
  Save("a.csv", "", "{},longer", "\n", "\n");
  EXPECT_THAT(Message(job.SplitsOfLastStep().status()), HasSubstr("a.csv' has changed"));
  std::filesystem::remove(directory_ / "a.csv");
  EXPECT_THAT(Message(job.SplitsOfLastStep().status()), HasSubstr("a.csv' was removed"));
}

TEST(DatagenHistoryTest, GivesTheSameRandomValuesThroughRescales) {
  ExpectExactStretches({{"connector", "datagen"}, {"number-of-rows", "30000"}, {"rows-per-second", "1000000000"}},
                       30000);
}

}  // namespace
}  // namespace weir
