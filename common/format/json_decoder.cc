#include "common/format/json_decoder.h"

#include <algorithm>

namespace weir {
namespace {

// Where the decoder is in an array of records. The values are stored in checkpoints.
enum class ArrayPlace : char { kOutside = 'o', kAtStart = 's', kAfterRecord = 'r', kAfterComma = 'c' };

class JsonDecoder final : public Decoder {
 public:
  JsonDecoder(BatchFiller& out, const JsonReadOptions& options, const TimeZone& zone, ArrayPlace place,
              std::unique_ptr<JsonEnvelope> envelope)
      : out_(out),
        options_(options),
        rows_(out.root(), scanner_, options, zone),
        envelope_(std::move(envelope)),
        place_(place) {}

  Status Decode(DecodeInput& input, size_t max_rows) override {
    while (out_.size() < max_rows) {
      const char* start = input.next = JsonScanner::SkipSpace(input.next);
      if (start == input.end && (!input.last || place_ == ArrayPlace::kOutside)) break;
      const size_t size = out_.size();
      const char* after = *start == '{' && place_ != ArrayPlace::kAfterRecord ? Record(start) : Punctuation(start);
      const uint64_t bad_values = rows_.TakeBadValues();
      if (after != nullptr) [[likely]] {
        input.next = after;
        input.bad_rows += bad_values;
        continue;
      }
      out_.Truncate(size);
      if (MayBeCutShort(input)) break;
      if (!options_.ignore_errors && input.rejected == nullptr) return Complain(input);
      if (!(input.rejected != nullptr ? Reject(input) : SkipBadText(input))) break;
    }
    return OkStatus();
  }

  std::string state() const override { return {static_cast<char>(place_)}; }

 private:
  const char* Record(const char* p) {
    p = envelope_ ? envelope_->Parse(p, scanner_, rows_, out_) : rows_.Parse(p, out_.AddRow());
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

  Status Complain(DecodeInput& input) const {
    const JsonFault& fault = scanner_.fault();
    const char* line_end = std::find(input.next, fault.at, '\n');
    // In JSON Lines, a record that is cut short takes in the next line before anything looks wrong.
    const bool cut_short = line_end != fault.at && *input.next == '{' &&
                           (line_end[1] == '{' || JsonScanner::SkipSpace(line_end) == input.end);
    input.next = cut_short ? line_end : fault.at;
    return InvalidArgument("{}\n{}",
                           cut_short ? "this is not valid JSON: the line ends inside a record" : fault.problem,
                           CureForBadRecord(options_.format));
  }

  // Sets the bad record aside: all of it if it is valid JSON, and otherwise its line. False if its end has not been
  // read.
  bool Reject(DecodeInput& input) {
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
    input.rejected->push_back({{start, input.next}, placed.next, std::move(error)});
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
  JsonReadOptions options_;
  JsonScanner scanner_;
  JsonRowParser rows_;
  std::unique_ptr<JsonEnvelope> envelope_;
  ArrayPlace place_;
};

class JsonMessageDecoder final : public MessageDecoder {
 public:
  JsonMessageDecoder(BatchFiller& out, const JsonReadOptions& options, const TimeZone& zone,
                     std::unique_ptr<JsonEnvelope> envelope)
      : MessageDecoder(out, options.ignore_errors),
        format_(options.format),
        rows_(out.root(), scanner_, options, zone),
        envelope_(std::move(envelope)) {}

 private:
  Status DecodePadded(std::string_view message) override {
    // In a change log, an empty message is a tombstone.
    if (message.empty() && envelope_) return OkStatus();
    const char* const end = message.data() + message.size();
    const char* p = JsonScanner::SkipSpace(message.data() + (message.starts_with("\uFEFF") ? 3 : 0));
    do {
      p = *p == '[' ? scanner_.ForEach(p, [this](const char* element) { return Record(element); }) : Record(p);
    } while (p != nullptr && (p = JsonScanner::SkipSpace(p)) != end);
    CountBadRows(rows_.TakeBadValues());
    return p != nullptr ? OkStatus() : InvalidArgument("{}\n{}", scanner_.fault().problem, CureForBadRecord(format_));
  }

  const char* Record(const char* p) {
    if (*p != '{') return scanner_.Expected(p, "an object");
    return envelope_ ? envelope_->Parse(p, scanner_, rows_, out()) : rows_.Parse(p, out().AddRow());
  }

  std::string format_;
  JsonScanner scanner_;
  JsonRowParser rows_;
  std::unique_ptr<JsonEnvelope> envelope_;
};

}  // namespace

StatusOr<std::unique_ptr<Decoder>> MakeJsonDecoder(BatchFiller& out, const JsonReadOptions& options,
                                                   const TimeZone& zone, std::string_view state,
                                                   std::unique_ptr<JsonEnvelope> envelope) {
  if (state.size() > 1 || state.find_first_not_of("osrc") != std::string_view::npos) {
    return DataLoss("the stored position is not that of a JSON reader");
  }
  const ArrayPlace place = state.empty() ? ArrayPlace::kOutside : static_cast<ArrayPlace>(state.front());
  return std::make_unique<JsonDecoder>(out, options, zone, place, std::move(envelope));
}

std::unique_ptr<MessageDecoder> MakeJsonMessageDecoder(BatchFiller& out, const JsonReadOptions& options,
                                                       const TimeZone& zone, std::unique_ptr<JsonEnvelope> envelope) {
  return std::make_unique<JsonMessageDecoder>(out, options, zone, std::move(envelope));
}

bool IsOutsideJsonArray(std::string_view state) {
  return state.size() == 1 && state[0] == static_cast<char>(ArrayPlace::kOutside);
}

}  // namespace weir
