// What a format writes to a file, it reads back whole, or else it refuses to write it.
#include <random>

#include "common/format/json_writer.h"
#include "tests/formats/format_rig.h"

namespace weir {
namespace {

using testing::HasSubstr;

// Draws tables whose values look like the marks of one format or another.
class Draw {
 public:
  explicit Draw(uint32_t seed) : random_(seed) {}

  size_t Below(size_t count) { return random_() % count; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  Type Scalar() {
    return OneOf({Type::String(), Type::String(), Type::String(), Type::Bytes(), Type::Boolean(), Type::Int(),
                  Type::BigInt(), Type::Double(), Type::Decimal(12, 2), Type::Date(), Type::Time(3), Type::Timestamp(6),
                  Type::TimestampLtz(3)});
  }
  Type RowType(size_t columns) {
    std::vector<Field> fields;
    for (size_t i = 0; i < columns; ++i) {
      const Type pair = Type::Row({{"x", Scalar()}, {"y", Scalar()}});
      fields.push_back({std::string(1, "abc"[i]), Below(6) > 0 ? Scalar() : OneOf({Type::Array(Scalar()), pair})});
    }
    return Type::Row(std::move(fields));
  }

  Batch Rows(const Type& type) {
    BatchFiller filler(type);
    for (size_t count = 1 + Below(3); count > 0; --count) {
      const size_t row = filler.AddRow();
      for (size_t i = 0; i < type.fields().size(); ++i) Fill(filler.root().child(i), row);
    }
    return filler.Finish();
  }

 private:
  void Fill(ColumnFiller& out, size_t row) {
    if (Below(4) == 0) return;
    const Type& type = out.type();
    if (type.id() == TypeId::kRow) {
      out.SetPresent(row);
      for (size_t i = 0; i < type.fields().size(); ++i) Fill(out.child(i), row);
    } else if (type.id() == TypeId::kArray) {
      const uint32_t first = out.element_count();
      for (size_t count = Below(3); count > 0; --count) Fill(out.child(0), out.AddElement());
      out.Set(row, Range{first, out.element_count() - first});
    } else if (type.layout() == Layout::kString) {
      out.Set(row, OneOf<std::string_view>({"",    " ",   "a",   "b",    "c",  "NULL", "0",   "sep=;", "#",   " #",
                                            "x,y", "x;y", "x|y", "x\ty", "\"", "\\",   "\\n", "x\ny",  "x\r", "東"}));
    } else {
      FillNumber(out, row);
    }
  }

  void FillNumber(ColumnFiller& out, size_t row) {
    const auto number = OneOf<int64_t>({0, 1, -1, 10, 13, 100, -719'162, 2'932'896});
    switch (out.type().id()) {
      case TypeId::kBoolean: return out.Set(row, number > 0);
      case TypeId::kDouble: return out.Set(row, OneOf<double>({0.0, -1.5, 1e21, 5e-324, -HUGE_VAL, NAN}));
      case TypeId::kDecimal: return out.Set<Int128>(row, number);
      case TypeId::kTime: return out.Set(row, std::abs(number));
      case TypeId::kTimestampLtz: return out.Set(row, number * 1000);
      default: return out.Set(row, number);
    }
  }

  std::mt19937 random_;
};

// JSON tells a NULL from any text.
std::string Shown(const Type& type, const Batch& batch) {
  JsonWriter writer(type, {});
  std::string text;
  for (size_t row = 0; row < batch.size; ++row) writer.WriteRow(batch, row, text);
  return text;
}

// False if the writer refused the rows.
bool ExpectRoundTrip(const Type& type, const OptionValues& options, const Batch& batch) {
  const std::shared_ptr<const Format> format = Must(FormatOf(type, options, FormatUse{}));
  const std::unique_ptr<Encoder> encoder = Must(format->MakeEncoder());
  std::string file(encoder->header());
  if (encoder->Encode(batch, EveryRow(batch), SIZE_MAX, file).value_or(0) < batch.size) return false;
  EXPECT_OK(encoder->Flush(file));
  BatchFiller filler(type);
  const StatusOr<Batch> read =
      format->as_bulk() != nullptr ? ReadInBulk(*format, type, file) : DecodeFile(*format, filler, file, /*own=*/true);
  EXPECT_EQ(read.ok() ? Shown(type, *read) : std::string(Message(read.status())), Shown(type, batch))
      << type.ToString() << testing::PrintToString(options) << testing::PrintToString(file);
  return true;
}

TEST(RoundTripTest, JsonAndAvroHoldEverything) {
  Draw draw(1);
  for (int i = 0; i < 500 && !HasFailure(); ++i) {
    const Type type = draw.RowType(1 + draw.Below(3));
    const char* format = draw.OneOf({"json", "avro", "debezium-json", "canal-json", "maxwell-json"});
    OptionValues options = {{"format", format}};
    if (options["format"] == "avro") options["avro.timestamp_mapping.legacy"] = "false";
    EXPECT_TRUE(ExpectRoundTrip(type, options, draw.Rows(type)));
  }
}

TEST(RoundTripTest, CsvRefusesOnlyWhatItsOptionsCannotSpell) {
  Draw draw(2);
  for (int i = 0; i < 5000 && !HasFailure(); ++i) {
    const Type type = draw.RowType(1 + draw.Below(3));
    OptionValues options = {{"format", "csv"}};
    if (draw.Below(3) == 0) options["csv.field-delimiter"] = draw.OneOf({";", "\\t", " ", ".", "-", "、"});
    if (draw.Below(4) == 0) options["csv.escape-character"] = "\\";
    if (draw.Below(4) == 0) options["csv.allow-comments"] = "true";
    const bool has_quotes = draw.Below(5) > 0;
    if (!has_quotes) options["csv.disable-quote-character"] = "true";
    // Without quotes, only a literal can tell a NULL from an empty value.
    if (!has_quotes || draw.Below(3) == 0) options["csv.null-literal"] = draw.OneOf({"NULL", "0"});
    const bool is_flat = std::ranges::none_of(type.fields(), [](const Field& field) { return field.type.is_nested(); });
    EXPECT_TRUE(ExpectRoundTrip(type, options, draw.Rows(type)) || !is_flat || !has_quotes);
  }
}

TEST(RoundTripTest, AMessageCannotHoldTheTextOfANull) {
  const Type type = Type::Row({{"a", Type::Int()}});
  const std::shared_ptr<const Format> format = Must(FormatOf(type, {{"format", "csv"}, {"csv.null-literal", "-1"}}));
  const Batch batch = BatchOf(type, {"+I[-1]"});
  EncodedMessages messages;
  const Status status = Must(format->MakeMessageEncoder())->Encode(batch, EveryRow(batch), messages);
  EXPECT_THAT(std::string(Message(status)), HasSubstr("'csv.null-literal'"));
}

TEST(RoundTripTest, RawRefusesOnlyNullsAndLineBreaks) {
  Draw draw(3);
  for (int i = 0; i < 500 && !HasFailure(); ++i) {
    const Type type = Type::Row({{"a", draw.OneOf({Type::String(), Type::Int(), Type::Double(), Type::Boolean()})}});
    const Batch batch = draw.Rows(type);
    const OptionValues options = {{"format", "raw"}, {"raw.endianness", draw.OneOf({"big-endian", "little-endian"})}};
    if (!ExpectRoundTrip(type, options, batch)) {
      EXPECT_THAT(Shown(type, batch), testing::AnyOf(HasSubstr("null"), HasSubstr("x\\ny")));
    }
  }
}

}  // namespace
}  // namespace weir
