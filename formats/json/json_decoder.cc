#include "formats/json/json_decoder.h"

#include <algorithm>

#include "formats/text/padded_message_decoder.h"

namespace weir {
namespace {

// Where the decoder is in an array of records. The values are stored in checkpoints.
enum class ArrayPlace : char { kOutside = 'o', kAtStart = 's', kAfterRecord = 'r', kAfterComma = 'c' };

// Makes rows of one record at a time.
class JsonRecords {
 public:
  JsonRecords(BatchFiller& out, JsonScanner& scanner, const JsonReadOptions& options, const TimeZone& zone,
              const MakeJsonEnvelope& make_envelope)
      : out_(out),
        scanner_(scanner),
        cure_(options.cure),
        rows_(out.root(), scanner, options, zone),
        envelope_(make_envelope ? make_envelope({scanner, rows_, out}) : nullptr) {}

  [[nodiscard]] bool has_envelope() const { return envelope_ != nullptr; }
  // In a change log, a null is a tombstone, which only tells Kafka that a deleted key may go.
  [[nodiscard]] bool StartsAt(const char* p) const { return *p == '{' || (envelope_ && JsonScanner::IsNull(p)); }

  // Returns as JsonScanner does. REQUIRES: StartsAt(p).
  const char* Parse(const char* p) {
    if (envelope_) return *p == '{' ? envelope_->Parse(p) : p + 4;
    const size_t row = out_.AddRow();
    const char* after = rows_.Parse(p, row);
    return after == nullptr || out_.HasKey(row) ? after : scanner_.Fail(p, p, out_.NullKeyError(row));
  }
  uint64_t TakeBadValues() { return rows_.TakeBadValues(); }
  void ListAbsentFields(AbsentFields& fields) { rows_.ListAbsentFields(fields); }

  // The scanner's fault, as an error of Decoder::Decode.
  [[nodiscard]] Status Error() const {
    const JsonFault& fault = scanner_.fault();
    return InvalidArgument("{}\n{}", fault.problem, fault.cure.empty() ? cure_ : fault.cure);
  }

 private:
  BatchFiller& out_;
  JsonScanner& scanner_;
  std::string cure_;
  JsonRowParser rows_;
  std::unique_ptr<JsonEnvelope> envelope_;
};

class JsonDecoder final : public Decoder {
 public:
  JsonDecoder(BatchFiller& out, const JsonReadOptions& options, const TimeZone& zone, ArrayPlace place,
              const MakeJsonEnvelope& make_envelope)
      : out_(out),
        ignore_errors_(options.ignore_errors),
        records_(out, scanner_, options, zone, make_envelope),
        place_(place) {}

  Status Decode(DecodeInput& input, size_t max_rows) override {
    while (out_.HasRoom(max_rows)) {
      const char* start = input.next = JsonScanner::SkipSpace(input.next);
      if (start == input.end && (!input.last || place_ == ArrayPlace::kOutside)) break;
      const size_t size = out_.size();
      const char* after =
          records_.StartsAt(start) && place_ != ArrayPlace::kAfterRecord ? Record(start) : Punctuation(start);
      const uint64_t bad_values = records_.TakeBadValues();
      if (after != nullptr) [[likely]] {
        input.next = after;
        input.bad_rows += bad_values;
        input.bad_fields += bad_values;
        continue;
      }
      out_.Truncate(size);
      if (MayBeCutShort(input)) break;
      if (!ignore_errors_ && input.rejected == nullptr) return Complain(input);
      if (!PassOver(input)) break;
    }
    return OkStatus();
  }

  std::string state() const override { return {static_cast<char>(place_)}; }
  void ListAbsentFields(AbsentFields& fields) override { records_.ListAbsentFields(fields); }

 private:
  const char* Record(const char* p) {
    p = records_.Parse(p);
    if (p != nullptr && place_ != ArrayPlace::kOutside) place_ = ArrayPlace::kAfterRecord;
    return p;
  }

  const char* Punctuation(const char* p) {
    switch (place_) {
      case ArrayPlace::kOutside:
        // Flink overlooks a comma after a record.
        if (*p != '[' && *p != ',') return scanner_.Expected(p, "an object");
        if (*p == '[') place_ = ArrayPlace::kAtStart;
        break;
      case ArrayPlace::kAtStart:
        if (*p != ']') return scanner_.Expected(p, "an object or ']'");
        place_ = ArrayPlace::kOutside;
        break;
      case ArrayPlace::kAfterRecord:
        if (*p != ']' && *p != ',') return scanner_.Expected(p, "',' or ']'");
        place_ = *p == ',' ? ArrayPlace::kAfterComma : ArrayPlace::kOutside;
        break;
      case ArrayPlace::kAfterComma: return scanner_.Expected(p, "an object");
    }
    return p + 1;
  }

  Status Complain(DecodeInput& input) {
    const JsonFault& fault = scanner_.fault();
    const char* line_end = std::find(input.next, fault.at, '\n');
    // In JSON Lines, a record that is cut short takes in the next line before anything looks wrong.
    const bool cut_short = line_end != fault.at && *input.next == '{' &&
                           (line_end[1] == '{' || JsonScanner::SkipSpace(line_end) == input.end);
    if (cut_short) scanner_.Fail(line_end, fault.reach, "this is not valid JSON: the line ends inside a record");
    input.next = fault.at;
    return records_.Error();
  }

  // Gives up the bad record: all of it if it is valid JSON, and otherwise its line. False if its end has not been read.
  bool PassOver(DecodeInput& input) {
    const char* start = input.next;
    DecodeInput placed = input;
    Status error = Complain(placed);
    const bool is_record = *start == '{' && place_ != ArrayPlace::kAfterRecord;
    if (const char* after = is_record ? scanner_.SkipValue(start) : nullptr) {
      input.next = after;
      if (place_ != ArrayPlace::kOutside) place_ = ArrayPlace::kAfterRecord;
      ++input.bad_rows;
    } else if ((is_record && MayBeCutShort(input)) || !SkipBadText(input)) {
      return false;
    }
    if (input.rejected != nullptr) input.rejected->push_back({{start, input.next}, placed.next, std::move(error)});
    return true;
  }

  // Whether more input may clear the scanner's fault.
  [[nodiscard]] bool MayBeCutShort(const DecodeInput& input) const {
    // The longest token that can be cut short is a pair of \u escapes, and none holds a line break.
    constexpr ptrdiff_t kLookahead = 12;
    const char* reach = scanner_.fault().reach;
    return !input.last && input.end - reach <= kLookahead &&
           std::find(std::min(reach, input.end), input.end, '\n') == input.end;
  }

  // Gives up the line on which the bad record starts. False if its end has not been read.
  bool SkipBadText(DecodeInput& input) {
    // What follows an array that lacks its end may be a good record.
    if (place_ != ArrayPlace::kAfterRecord) {
      const char* line_end = std::find(input.next, input.end, '\n');
      if (line_end == input.end && !input.last) return false;
      input.next = line_end;
    }
    place_ = ArrayPlace::kOutside;
    ++input.bad_rows;
    return true;
  }

  BatchFiller& out_;
  bool ignore_errors_;
  JsonScanner scanner_{JsonSyntax::kFile};
  JsonRecords records_;
  ArrayPlace place_;
};

class JsonMessageDecoder final : public PaddedMessageDecoder {
 public:
  JsonMessageDecoder(BatchFiller& out, const JsonReadOptions& options, const TimeZone& zone,
                     const MakeJsonEnvelope& make_envelope)
      : PaddedMessageDecoder(out, options.ignore_errors), records_(out, scanner_, options, zone, make_envelope) {}

  void ListAbsentFields(AbsentFields& fields) override { records_.ListAbsentFields(fields); }

 private:
  Status DecodePadded(std::string_view message) override {
    // In a change log, an empty message is a tombstone.
    if (message.empty() && records_.has_envelope()) return OkStatus();
    const char* const end = message.data() + message.size();
    const char* p = JsonScanner::SkipSpace(message.data() + (message.starts_with("\uFEFF") ? 3 : 0));
    do {
      p = *p == '[' ? scanner_.ForEach(p, [this](const char* element) { return Record(element); }) : Record(p);
    } while (p != nullptr && (p = JsonScanner::SkipSpace(p)) != end);
    const uint64_t bad_values = records_.TakeBadValues();
    CountBadRows(bad_values, bad_values);
    return p != nullptr ? OkStatus() : records_.Error();
  }

  const char* Record(const char* p) {
    return records_.StartsAt(p) ? records_.Parse(p) : scanner_.Expected(p, "an object");
  }

  JsonScanner scanner_{JsonSyntax::kMessage};
  JsonRecords records_;
};

}  // namespace

StatusOr<std::unique_ptr<Decoder>> MakeJsonDecoder(BatchFiller& out, const JsonReadOptions& options,
                                                   const TimeZone& zone, std::string_view state,
                                                   const MakeJsonEnvelope& make_envelope) {
  if (state.size() > 1 || state.find_first_not_of("osrc") != std::string_view::npos) {
    return DataLoss("the stored position is not that of a JSON reader");
  }
  const ArrayPlace place = state.empty() ? ArrayPlace::kOutside : static_cast<ArrayPlace>(state.front());
  return std::make_unique<JsonDecoder>(out, options, zone, place, make_envelope);
}

std::unique_ptr<MessageDecoder> MakeJsonMessageDecoder(BatchFiller& out, const JsonReadOptions& options,
                                                       const TimeZone& zone, const MakeJsonEnvelope& make_envelope) {
  return std::make_unique<JsonMessageDecoder>(out, options, zone, make_envelope);
}

bool IsOutsideJsonArray(std::string_view state) {
  return state.size() == 1 && state[0] == static_cast<char>(ArrayPlace::kOutside);
}

}  // namespace weir
