#include "formats/json/json_row_parser.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>
#include <deque>

#include "common/base/strings.h"

namespace weir {
namespace {

// Objects that serve as maps would otherwise teach us keys without end.
constexpr size_t kMaxUnreadKeys = 512;
constexpr size_t kLongestUnreadKey = 128;

// Which quick way there is to parse a value.
enum class Shortcut : uint8_t { kNone, kInteger, kText, kTimestamp, kRow };

Shortcut ShortcutFor(const Type& type) {
  if (type.is_integer()) return Shortcut::kInteger;
  if (type.is_text()) return Shortcut::kText;
  if (type.id() == TypeId::kTimestamp) return Shortcut::kTimestamp;
  return type.id() == TypeId::kRow ? Shortcut::kRow : Shortcut::kNone;
}

// As JsonScanner::SkipPlainText. After the first step it takes longer ones, as a string whose length varies costs a
// mispredicted branch for each step more or fewer.
[[gnu::always_inline]] inline const char* SkipPlainValue(const char* p) {
  const auto stops_in = [](const char* at) -> uint64_t {
    const ByteLanes bytes = LoadLanes(at);
    // Flipping this bit puts a quote next to the control characters.
    return LaneBits(((bytes ^ 2) <= ' ') | (bytes == '\\'));
  };
  static_assert(kScanPadding >= 64);
  uint64_t stops = stops_in(p) | (stops_in(p + 16) << 16);
  if (stops != 0) return p + std::countr_zero(stops);
  for (p += 32;; p += 64) {
    stops = stops_in(p) | (stops_in(p + 16) << 16) | (stops_in(p + 32) << 32) | (stops_in(p + 48) << 48);
    if (stops != 0) return p + std::countr_zero(stops);
  }
}

// Reads an integer that surely fits 64 bits, or returns nullptr.
inline const char* ScanPlainInteger(const char* p, int64_t& value) {
  const bool negative = *p == '-';
  const char* digits = p + (negative ? 1 : 0);
  uint64_t magnitude = 0;
  p = ScanDigits(digits, magnitude);
  const auto count = static_cast<size_t>(p - digits);
  if (count - 1 >= 18 || (*digits == '0' && count > 1) || *p == '.' || (*p | 0x20) == 'e') return nullptr;
  value = negative ? -static_cast<int64_t>(magnitude) : static_cast<int64_t>(magnitude);
  return p;
}

// Whether a number has only zeros after its point, once its exponent has moved that.
bool IsWholeNumber(std::string_view number) {
  const size_t mark = number.find_first_of("eE");
  const std::optional<int64_t> exponent = mark == std::string_view::npos ? 0 : ToInteger(number.substr(mark + 1));
  const std::string_view digits = number.substr(0, mark);
  const size_t last = digits.find_last_not_of("-0.");
  if (last == std::string_view::npos) return true;
  const size_t point = std::min(digits.find('.'), digits.size());
  const int64_t places = static_cast<int64_t>(last) - static_cast<int64_t>(point) + (last < point ? 1 : 0);
  return exponent && *exponent >= places;
}

}  // namespace

// The bytes expected next, from a '{' or the end of a value to the start of the next value.
struct JsonRowParser::Guess {
  static constexpr uint32_t kMaxSize = 32;

  bool Matches(const char* p) const {
    const uint32_t same =
        LaneBits(LoadLanes(p) == LoadLanes(text)) | (LaneBits(LoadLanes(p + 16) == LoadLanes(text + 16)) << 16);
    return (~uint64_t{same} & needed) == 0;
  }
  void Learn(const char* p, const char* value) {
    size = value - p;
    needed = size > kMaxSize ? UINT64_MAX : (uint64_t{1} << size) - 1;
    std::memcpy(text, p, kMaxSize);
  }

  char text[kMaxSize] = {};
  // A bit for each byte that must be the same. With more than kMaxSize, it never matches.
  uint64_t needed = UINT64_MAX;
  uint32_t size = 0;
  Member* member = nullptr;
};

struct JsonRowParser::Member {
  Guess next;
  // Null if the member is not read.
  Node* node = nullptr;
  // The number of the last object that had it.
  uint64_t seen_in = 0;
  std::string name;
  // For a field that no object has had: as in AbsentField.
  std::string nearest;
};

struct JsonRowParser::Node {
  Shortcut shortcut;
  ColumnFiller* out;
  int64_t max_integer;
  TextValueReader reader;
  // For messages: "bid.price".
  std::string path;
  std::vector<std::unique_ptr<Node>> children;

  // Of a ROW. The first members are its fields.
  Guess first;
  // Whether a member that is no field is bad, unless it is null.
  bool is_closed = false;
  uint64_t objects = 0;
  std::deque<Member> members;
  absl::flat_hash_map<std::string_view, Member*> members_by_name;
  Member any_other_member;
  // How many members there were when the nearest names were chosen.
  size_t compared = 0;
  // Of a MAP: where the current one has each key.
  absl::flat_hash_map<std::string_view, uint32_t> entries;

  Member& AddMember(std::string_view name, Node* node) {
    Member& member = members.emplace_back(Member{.node = node, .name = std::string(name)});
    members_by_name[member.name] = &member;
    return member;
  }

  void ChooseNearestNames(const Type& declared) {
    if (std::exchange(compared, members.size()) == members.size()) return;
    std::vector<std::string> undeclared;
    for (const Member& member : members) {
      if (member.node == nullptr && !declared.FindField(member.name)) undeclared.push_back(member.name);
    }
    for (Member& member : members) {
      if (member.node != nullptr && member.seen_in == 0) member.nearest = Nearest(member.name, undeclared).value_or("");
    }
  }
};

JsonRowParser::JsonRowParser(ColumnFiller& row, JsonScanner& scanner, const JsonReadOptions& options,
                             const TimeZone& zone)
    : scanner_(scanner),
      ignore_errors_(options.ignore_errors),
      fail_on_missing_field_(options.fail_on_missing_field),
      root_(Plan(row, "", options.style, zone)),
      declared_type_(options.declared_type) {
  if (options.inferred_type && !ignore_errors_) CloseWholeRows(*root_, *options.inferred_type);
}

JsonRowParser::~JsonRowParser() = default;

std::unique_ptr<JsonRowParser::Node> JsonRowParser::Plan(ColumnFiller& out, std::string path, const TextStyle& style,
                                                         const TimeZone& zone) {
  const Type& type = out.type();
  auto node = std::make_unique<Node>(Node{.shortcut = ShortcutFor(type),
                                          .out = &out,
                                          .max_integer = MaxOfInteger(type.id()),
                                          .reader = TextValueReader(out, style, zone),
                                          .path = std::move(path)});
  for (size_t i = 0; i < type.fields().size(); ++i) {
    const std::string& name = type.fields()[i].name;
    const bool is_field = type.id() == TypeId::kRow;
    const char* dot = is_field && !node->path.empty() ? "." : "";
    node->children.push_back(Plan(out.child(i), node->path + dot + (is_field ? name : ""), style, zone));
    if (is_field) node->AddMember(name, node->children.back().get());
  }
  return node;
}

void JsonRowParser::CloseWholeRows(Node& node, const Type& inferred) {
  const Type& read = node.out->type();
  const bool is_row = read.id() == TypeId::kRow;
  node.is_closed = is_row && read.fields().size() == inferred.fields().size();
  for (size_t i = 0; i < node.children.size(); ++i) {
    const std::optional<size_t> field = is_row ? inferred.FindField(read.fields()[i].name) : i;
    if (field) CloseWholeRows(*node.children[i], inferred.child(*field));
  }
}

void JsonRowParser::ListAbsentFields(AbsentFields& fields) {
  const size_t others = fields.size();
  if (declared_type_) ListAbsentFields(*root_, *declared_type_, fields);
  if (fields.size() == others) declared_type_.reset();
}

void JsonRowParser::ListAbsentFields(Node& node, const Type& declared, AbsentFields& fields) {
  const Type& read = node.out->type();
  const bool is_row = read.id() == TypeId::kRow;
  for (size_t i = 0; i < node.children.size(); ++i) {
    if (is_row && node.members[i].seen_in == 0) {
      node.ChooseNearestNames(declared);
      fields.push_back({node.children[i]->path, node.objects > 0, node.members[i].nearest});
    }
    if (node.children[i]->children.empty()) continue;
    const std::optional<size_t> field = is_row ? declared.FindField(read.fields()[i].name) : i;
    if (field) ListAbsentFields(*node.children[i], declared.child(*field), fields);
  }
}

// The usual spellings of the usual types. AnyValue knows all.
[[gnu::always_inline]] inline const char* JsonRowParser::Value(const char* p, Node* node, size_t row) {
  if (node == nullptr) {
    int64_t ignored = 0;
    if (*p == '"') {
      const char* stop = SkipPlainValue(p + 1);
      if (*stop == '"') return stop + 1;
    } else if (JsonScanner::IsNull(p)) {
      return p + 4;
    } else if (const char* after = ScanPlainInteger(p, ignored)) {
      return after;
    }
    return scanner_.SkipValue(p);
  }
  ColumnFiller& out = *node->out;
  if (node->shortcut == Shortcut::kInteger) {
    int64_t value = 0;
    const char* after = ScanPlainInteger(p, value);
    if (after != nullptr && value <= node->max_integer && value >= ~node->max_integer) {
      out.Set(row, value);
      return after;
    }
  } else if (*p == '"') {
    if (node->shortcut == Shortcut::kText) {
      const char* stop = SkipPlainValue(p + 1);
      if (*stop == '"') {
        out.Set(row, std::string_view(p + 1, stop));
        return stop + 1;
      }
    } else if (node->shortcut == Shortcut::kTimestamp) {
      const char* stop = p + 1 + TextValueReader::kRecentTimestampSize;
      if (*stop == '"' && node->reader.ReadRecentTimestamp(p + 1, row)) return stop + 1;
    }
  } else if (*p == '{' && node->shortcut == Shortcut::kRow) {
    out.Clear(row);  // The last of repeated keys counts.
    return Object(p, *node, row);
  }
  if (JsonScanner::IsNull(p)) {
    out.Clear(row);
    return p + 4;
  }
  return AnyValue(p, *node, row);
}

const char* JsonRowParser::Parse(const char* p, size_t row) {
  // The text has just been read, so it lies in the second cache.
  for (int ahead = 384; ahead < 768; ahead += 64) __builtin_prefetch(p + ahead);
  return *p == '{' ? Object(p, *root_, row) : scanner_.Expected(p, "an object");
}

const char* JsonRowParser::ParseField(const char* p, size_t field, size_t row) {
  return Value(p, root_->children[field].get(), row);
}

const char* JsonRowParser::Object(const char* p, Node& node, size_t row) {
  const char* const start = p;
  const uint64_t number = ++node.objects;
  node.out->SetPresent(row);
  Guess* guess = &node.first;
  while (true) {
    if (guess->Matches(p)) [[likely]] {
      p += guess->size;
    } else {
      if (*p == '}') break;
      const bool first = p == start;
      if (const char* next = JsonScanner::SkipSpace(first ? p + 1 : p); *next == '}') {
        p = next;
        break;
      }
      p = LearnKey(p, first, node, *guess);
      if (p == nullptr) return nullptr;
    }
    Member& member = *guess->member;
    member.seen_in = number;
    p = Value(p, member.node, row);
    if (p == nullptr) [[unlikely]]
      return nullptr;
    guess = &member.next;
  }
  return fail_on_missing_field_ ? CheckMissing(start, p + 1, node) : p + 1;
}

const char* JsonRowParser::LearnKey(const char* p, bool first, Node& node, Guess& guess) {
  const char* separator = JsonScanner::SkipSpace(p);
  if (!first && *separator != ',') return scanner_.Expected(separator, "',' or '}'");
  std::string_view name;
  const char* value = scanner_.Key(separator + 1, name);
  if (value == nullptr) return nullptr;
  if (const auto known = node.members_by_name.find(name); known != node.members_by_name.end()) {
    guess.member = known->second;
  } else if (node.is_closed) {
    guess = {.member = &node.any_other_member};
    if (JsonScanner::IsNull(value)) return value;
    const std::string path = fmt::format("{}{}{}", node.path, node.path.empty() ? "" : ".", name);
    return scanner_.Fail(value, value, fmt::format("the field {} is not among the inferred columns", Quoted(path)),
                         std::string(kCureForInference));
  } else if (node.members.size() < node.children.size() + kMaxUnreadKeys && name.size() <= kLongestUnreadKey) {
    guess.member = &node.AddMember(name, nullptr);
  } else {
    guess.member = &node.any_other_member;
  }
  guess.Learn(p, value);
  return value;
}

const char* JsonRowParser::CheckMissing(const char* start, const char* after, const Node& node) {
  for (size_t i = 0; i < node.children.size(); ++i) {
    if (node.members[i].seen_in == node.objects) continue;
    return scanner_.Fail(
        start, start,
        fmt::format("the field '{}' is missing, and fail-on-missing-field is set", node.children[i]->path));
  }
  return after;
}

const char* JsonRowParser::AnyValue(const char* p, Node& node, size_t row) {
  p = JsonScanner::SkipSpace(p);
  ColumnFiller& out = *node.out;
  const Type& type = out.type();
  out.Clear(row);
  if (JsonScanner::IsNull(p)) return p + 4;
  if (*p == '[' && type.id() == TypeId::kArray) return Array(p, node, row);
  if (*p == '{' && type.id() == TypeId::kRow) return Object(p, node, row);
  if (*p == '{' && (type.id() == TypeId::kMap || type.id() == TypeId::kMultiset)) return Map(p, node, row);

  std::string_view text;
  const char* after = *p == '"' ? scanner_.String(p, text) : scanner_.SkipValue(p);
  if (after == nullptr) return nullptr;
  if (*p != '"') text = {p, after};
  if (*p == '"' && type.is_text() && !scanner_.IsUnescaped(text)) {
    out.Set(row, text);
    return after;
  }
  if (type.is_nested()) return RefuseValue(p, after, text, node);
  if (dialect_ != nullptr) {
    respelled_.clear();
    if (const Status status = dialect_->Respell(p, text, out, respelled_); !status.ok()) {
      if (ignore_errors_) return RefuseValue(p, after, text, node);
      return scanner_.Fail(p, after, Annotate(status, fmt::format("column '{}'", node.path)));
    }
    if (!respelled_.empty()) return Scalar(respelled_, node, row) ? after : RefuseValue(p, after, respelled_, node);
  }
  const bool is_good =
      *p == '"' ? node.reader.Read(text, row) : Scalar(text, node, row) || CutFraction(text, node, row);
  return is_good ? after : RefuseValue(p, after, text, node);
}

const char* JsonRowParser::RefuseValue(const char* p, const char* after, std::string_view text, const Node& node) {
  if (ignore_errors_) {
    ++bad_values_;
    return after;
  }
  const Type& type = node.out->type();
  std::string problem = fmt::format("column '{}': {}", node.path, DescribeBadValue(text, type, node.reader.style()));
  if (node.reader.style().exact) return scanner_.Fail(p, after, std::move(problem), std::string(kCureForInference));
  if ((type.id() == TypeId::kDate || type.is_timestamp()) && std::ranges::any_of(text, IsDecimalDigit)) {
    problem += fmt::format("; for a pattern of its own, read it as a STRING and use {}",
                           type.is_timestamp() ? "TO_TIMESTAMP" : "TO_DATE");
  }
  return scanner_.Fail(p, after, std::move(problem));
}

// A value other than a string, for a scalar column.
bool JsonRowParser::Scalar(std::string_view token, Node& node, size_t row) {
  const Type& type = node.out->type();
  if (token.front() == '[' || token.front() == '{') {
    if (!type.is_text()) return false;
    scratch_.clear();
    scanner_.WriteCompact(token.data(), scratch_);
    node.out->SetCopy(row, scratch_);
    return true;
  }
  if (type.is_binary()) return false;
  if (node.reader.Read(token, row)) return true;
  // JSON has one kind of number, so 2.0 and 1e3 are whole ones.
  Int128 whole = 0;
  if (!type.is_integer() || !IsWholeNumber(token) ||
      ParseDecimal(token, kMaxDecimalPrecision, 0, whole) != DecimalParse::kOk || whole > node.max_integer ||
      whole < ~node.max_integer) {
    return false;
  }
  node.out->Set(row, static_cast<int64_t>(whole));
  return true;
}

// As in Flink, these two types take a number's whole part, if it was the user who chose them.
bool JsonRowParser::CutFraction(std::string_view token, Node& node, size_t row) {
  const TypeId id = node.out->type().id();
  if ((id != TypeId::kInt && id != TypeId::kBigInt) || node.reader.style().exact) return false;
  const size_t point = token.find('.');
  if (token.find_first_of("eE") == std::string_view::npos)
    return point != std::string_view::npos && node.reader.Read(token.substr(0, point), row);
  const double cut = std::trunc(ParseDouble(token).value_or(NAN));
  if (!(std::abs(cut) < static_cast<double>(node.max_integer))) return false;
  node.out->Set(row, static_cast<int64_t>(cut));
  return true;
}

const char* JsonRowParser::Array(const char* p, Node& node, size_t row) {
  ColumnFiller& out = *node.out;
  const uint32_t first = out.element_count();
  p = scanner_.ForEach(p, [&](const char* at) { return Value(at, node.children[0].get(), out.AddElement()); });
  out.Set(row, Range{.offset = first, .size = out.element_count() - first});
  return p;
}

const char* JsonRowParser::Map(const char* p, Node& node, size_t row) {
  ColumnFiller& out = *node.out;
  const uint32_t first = out.element_count();
  node.entries.clear();
  p = scanner_.ForEach(p, [&](const char* at) -> const char* {
    std::string_view key;
    at = scanner_.Key(at, key);
    if (at == nullptr) return nullptr;
    if (scanner_.IsUnescaped(key)) key = out.child(0).Keep(key);
    const auto [entry, is_new] = node.entries.try_emplace(key, out.element_count());
    if (is_new) out.child(0).Set(out.AddElement(), key);
    return Value(at, node.children[1].get(), entry->second);
  });
  out.Set(row, Range{.offset = first, .size = out.element_count() - first});
  return p;
}

}  // namespace weir
