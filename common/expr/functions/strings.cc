// Text, without patterns.
#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/bytes.h"
#include "common/base/utf8.h"
#include "common/data/scalar_text.h"
#include "common/expr/functions/lists.h"
#include "common/expr/functions/printf.h"
#include "common/expr/registry.h"

namespace weir {
namespace {

using Text = std::string_view;
using MaybeText = std::optional<std::string_view>;

constexpr size_t kNowhere = Text::npos;

int64_t CharacterCount(Text text) { return CountCharacters(text); }
bool IsAsciiLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool IsAsciiDigit(char c) { return c >= '0' && c <= '9'; }

// Without a table, so that loops of it are vectorised.
char WithCase(char c, bool upper) {
  constexpr char kLowerCaseBit = 0x20;
  if (!IsAsciiLetter(c)) return c;
  return static_cast<char>(upper ? c & ~kLowerCaseBit : c | kLowerCaseBit);
}

template <bool kUpper>
Text ChangeCase(Call& call, Text text) {
  if (!IsAscii(text)) {
    std::string& out = call.Scratch();
    kUpper ? AppendUpperCase(text, out) : AppendLowerCase(text, out);
    return call.Keep(out);
  }
  char* out = call.Allocate(text.size());
  std::ranges::transform(text, out, [](char c) { return WithCase(c, kUpper); });
  return {out, text.size()};
}

Text CapitalizeWords(Call& call, Text text) {
  std::string& out = call.Scratch();
  bool in_word = false;
  for (const char c : text) {
    out += WithCase(c, /*upper=*/!in_word);
    in_word = IsAsciiLetter(c) || IsAsciiDigit(c);
  }
  return call.Keep(out);
}

Text ReverseText(Call& call, Text text) {
  std::string& out = call.Scratch();
  for (; !text.empty(); text.remove_suffix(LastCharacter(text).size())) out += LastCharacter(text);
  return call.Keep(out);
}

MaybeText KeepBuilt(Call& call, const std::string& text) {
  return text.size() > kMaxMadeBytes ? call.FailTooLong() : MaybeText(call.Keep(text));
}

MaybeText Concatenate(Call& call) {
  std::string& out = call.Scratch();
  for (size_t i = 0; i < call.argument_count(); ++i) {
    if (call.argument(i).is_null()) return std::nullopt;
    out += call.argument(i).as<Text>();
  }
  return KeepBuilt(call, out);
}

MaybeText ConcatenateWith(Call& call, Text separator) {
  std::string& out = call.Scratch();
  for (size_t i = 1, joined = 0; i < call.argument_count(); ++i) {
    if (!call.argument(i).is_null()) out.append(joined++ > 0 ? separator : "").append(call.argument(i).as<Text>());
  }
  return KeepBuilt(call, out);
}

// Flink casts numbers and times to text where text is wanted here.
Status CastArgumentsToText(Expr& call) {
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const Type& type = call.arguments[i]->type;
    if (type.is_nested() || type.is_binary()) return WrongArguments(call, "it takes text");
    if (!type.is_text()) WEIR_RETURN_IF_ERROR(CastArgument(call, i, Type::String()));
  }
  return OkStatus();
}

Status BindConcatenation(Expr& call) {
  const Type a = call.arguments[0]->type;
  const Type b = call.arguments[1]->type;
  const int64_t length = int64_t{a.precision()} + b.precision();
  if (a.is_text() && b.is_text() && length < kMaxLength)
    SetType(call, Type(std::max(a.id(), b.id()), static_cast<int>(length)));
  return CastArgumentsToText(call);
}

Text LeftPart(Text text, int64_t count) { return FirstCharacters(text, count); }
Text RightPart(Text text, int64_t count) {
  return count <= 0 ? Text() : DropCharacters(text, CountCharacters(text) - count);
}

MaybeText Substring(Text text, int64_t from, int64_t length) {
  if (length < 0) return std::nullopt;
  const int64_t skipped = from < 0 ? CountCharacters(text) + from : std::max<int64_t>(from, 1) - 1;
  return skipped < 0 ? Text() : FirstCharacters(DropCharacters(text, skipped), length);
}

template <bool kFront, bool kBack>
Text TrimEnds(Text text, Text characters) {
  while (kFront && !text.empty() && characters.find(FirstCharacter(text)) != kNowhere) TakeCharacter(text);
  while (kBack && !text.empty() && characters.find(LastCharacter(text)) != kNowhere)
    text.remove_suffix(LastCharacter(text).size());
  return text;
}

Status BindTrim(Expr& call) {
  constexpr std::array<Text, 3> kFunctions = {"BTRIM", "LTRIM", "RTRIM"};
  WEIR_ASSIGN_OR_RETURN(const size_t side, KeywordIndex(call, 0, std::array<Text, 3>{"BOTH", "LEADING", "TRAILING"}));
  return Replace(call, MakeCall(kFunctions[side], {call.arguments[2], call.arguments[1]}));
}

template <bool kFront>
MaybeText Pad(Call& call, Text text, int64_t length, Text padding) {
  if (length < 0 || padding.empty()) return std::nullopt;
  int64_t missing = length - CountCharacters(text);
  if (missing <= 0) return FirstCharacters(text, length);
  if (std::cmp_greater(missing, kMaxMadeBytes)) return call.FailTooLong();
  std::string& out = call.Scratch();
  if (!kFront) out = text;
  for (const int64_t step = CountCharacters(padding); missing > 0; missing -= step)
    out += FirstCharacters(padding, missing);
  if (kFront) out += text;
  return KeepBuilt(call, out);
}

MaybeText RepeatText(Call& call, Text text, int64_t count) {
  if (text.empty() || count <= 0) return Text();
  if (std::cmp_greater(count, kMaxMadeBytes / text.size())) return call.FailTooLong();
  std::string& out = call.Scratch();
  for (; count > 0; --count) out += text;
  return call.Keep(out);
}

MaybeText ReplaceText(Call& call, Text text, Text from, Text to) {
  std::string& out = call.Scratch();
  if (from.empty()) {
    for (out = to; !text.empty() && out.size() <= kMaxMadeBytes;) out.append(TakeCharacter(text)).append(to);
    return KeepBuilt(call, out);
  }
  size_t at = text.find(from);
  if (at == kNowhere) return text;
  for (; at != kNowhere && out.size() <= kMaxMadeBytes; at = text.find(from)) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return KeepBuilt(call, out += text);
}

// As in Flink, a position outside the text changes nothing, and a length below 1 drops the rest.
Text Overlay(Call& call, Text text, Text part, int64_t from, int64_t length) {
  if (from < 1 || from > CountCharacters(text)) return text;
  std::string& out = call.Scratch();
  out.append(FirstCharacters(text, from - 1)).append(part);
  if (length > 0) out += DropCharacters(DropCharacters(text, from - 1), length);
  return call.Keep(out);
}

Text OverlayWhole(Call& call, Text text, Text part, int64_t from) {
  return Overlay(call, text, part, from, CountCharacters(part));
}

Text Translate(Call& call, Text text, MaybeText from, MaybeText to) {
  std::string& out = call.Scratch();
  while (!text.empty()) {
    const Text character = TakeCharacter(text);
    const size_t at = from.value_or("").find(character);
    out += at == kNowhere ? character
                          : FirstCharacters(DropCharacters(to.value_or(""), CountCharacters(from->substr(0, at))), 1);
  }
  return call.Keep(out);
}

int64_t Locate(Text part, Text text, int64_t from) {
  if (part.empty()) return 1;
  const size_t at = text.find(part, FirstCharacters(text, std::max<int64_t>(from, 1) - 1).size());
  return at == kNowhere ? 0 : CountCharacters(text.substr(0, at)) + 1;
}

// Occurrences may overlap. From a negative position, which counts from the end, the search goes backwards.
std::optional<int64_t> LocateNth(Call& call, Text text, Text part, int64_t from, int64_t nth) {
  if (nth <= 0) return call.Fail("INSTR counts occurrences from 1, so it cannot find number {}", nth);
  if (from == 0) return 0;
  if (part.empty()) return from > 0 ? 1 : CountCharacters(text) + 1;
  if (from < 0) text = FirstCharacters(text, CountCharacters(text) + from + 1);
  size_t at = from > 0 ? text.find(part, FirstCharacters(text, from - 1).size()) : text.rfind(part);
  for (; nth > 1 && at != kNowhere; --nth)
    at = from > 0 ? text.find(part, at + 1) : at > 0 ? text.rfind(part, at - 1) : kNowhere;
  return at == kNowhere ? 0 : CountCharacters(text.substr(0, at)) + 1;
}

bool StartsWith(Text text, Text start) { return text.starts_with(start); }
bool EndsWith(Text text, Text end) { return text.ends_with(end); }

// As in Flink, an empty separator stands for runs of white space.
size_t FindSeparator(Text text, Text separator) {
  if (separator.empty()) return text.find_first_of(" \t\r\n");
  return separator.size() == 1 ? text.find(separator[0]) : text.find(separator);
}

// Drops up to `count` parts from the start of `text`, and gives how many. Parts are mostly too short to be worth a call
// each, so it looks at a word at a time, and leaves a shorter end alone.
int64_t DropParts(Text& text, char separator, int64_t count) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  constexpr uint64_t kLowBits = 0x7F * kOnes;
  int64_t dropped = 0;
  size_t start = 0;
  for (size_t at = 0; dropped < count && at + sizeof(uint64_t) <= text.size(); at += sizeof(uint64_t)) {
    const uint64_t differences = Load<uint64_t>(text.data() + at) ^ (kOnes * static_cast<uint8_t>(separator));
    uint64_t found = ~(((differences & kLowBits) + kLowBits) | differences | kLowBits);
    for (; found != 0 && dropped < count; found &= found - 1, ++dropped) start = at + (std::countr_zero(found) / 8) + 1;
  }
  text.remove_prefix(start);
  return dropped;
}

MaybeText SplitIndex(Text text, Text separator, int64_t index) {
  if (text.empty() || index < 0) return std::nullopt;
  if (separator.size() == 1) index -= DropParts(text, separator[0], index);
  for (;; --index) {
    const size_t at = FindSeparator(text, separator);
    if (index == 0) return text.substr(0, at);
    if (at == kNowhere) return std::nullopt;
    text.remove_prefix(at + std::max<size_t>(separator.size(), 1));
  }
}

Range Split(Call& call, Text text, Text separator) {
  ListBuilder parts(call);
  while (separator.empty() && !text.empty()) parts.AddText(TakeCharacter(text));
  for (size_t at = 0; !separator.empty() && !text.empty() && at != kNowhere;) {
    at = FindSeparator(text, separator);
    parts.AddText(text.substr(0, at));
    text.remove_prefix(at == kNowhere ? 0 : at + separator.size());
    if (text.empty()) parts.AddText("");
  }
  return parts.range();
}

int64_t FirstByte(Text text) { return text.empty() ? 0 : static_cast<int8_t>(text[0]); }

Text CharacterOf(Call& call, int64_t code) {
  std::string& out = call.Scratch();
  if (code >= 0) AppendCodePoint(code % 256, out);
  return call.Keep(out);
}

MaybeText Choose(Call& call, int64_t index) {
  if (index < 1 || std::cmp_greater_equal(index, call.argument_count()) || call.argument(index).is_null())
    return std::nullopt;
  return call.argument(index).as<Text>();
}

bool IsAllLetters(MaybeText text) {
  return !text.value_or("").empty() &&
         std::ranges::all_of(*text, [](char c) { return IsAsciiLetter(c) || (c & 0x80) != 0; });
}
bool IsAllDigits(MaybeText text) { return !text.value_or("").empty() && std::ranges::all_of(*text, IsAsciiDigit); }
bool IsNumber(MaybeText text) { return text && ParseDouble(*text); }

MaybeText Printf(Call& call, Text format) {
  std::string& out = call.Scratch();
  return AppendFormatted(call, format, out) ? KeepBuilt(call, out) : std::nullopt;
}

Status KeepTypeOfText(Expr& call) {
  SetType(call, call.arguments[0]->type);
  return OkStatus();
}

// For a function whose result is NULL only where its first argument is.
Status NullableAsFirst(Expr& call) {
  call.type = call.type.WithNullable(call.arguments[0]->type.nullable());
  return OkStatus();
}

}  // namespace

void RegisterStrings(Registry& registry) {
  registry.Add("CHAR_LENGTH|CHARACTER_LENGTH(STRING text) -> INT", "The number of characters.", Lift<CharacterCount>);
  registry.Add("UPPER(STRING text) -> STRING", "Changes case by Unicode's rules.", Lift<ChangeCase<true>>)
      .Binds(KeepTypeOfText);
  registry.Add("LOWER(STRING text) -> STRING", "", Lift<ChangeCase<false>>).Binds(KeepTypeOfText);
  registry.Add("INITCAP(STRING text) -> STRING", "Capitalises each run of ASCII letters and digits.",
               Lift<CapitalizeWords>);
  registry.Add("REVERSE(STRING text) -> STRING", "The characters in reverse order.", Lift<ReverseText>);
  registry.Add("||(BYTES a, BYTES b) -> BYTES", "Joins bytes or text. Numbers and times are cast to text.",
               Lift<Concatenate>);
  registry.Add("||(ANY a, ANY b) -> STRING", "", Lift<Concatenate>).Binds(BindConcatenation);
  registry.Add("CONCAT(ANY texts...) -> STRING", "", Lift<Concatenate>).Binds(CastArgumentsToText);
  registry
      .Add("CONCAT_WS(STRING separator, ANY texts...) -> STRING?", "Joins the texts that are not NULL.",
           Lift<ConcatenateWith>)
      .Binds(CastArgumentsToText);
  registry.Add("SUBSTRING|SUBSTR(STRING text, INT from, INT length = 2147483647) -> STRING?",
               "Also `SUBSTRING(text FROM from FOR length)`. A negative position counts from the end, and a negative "
               "length gives NULL.",
               Lift<Substring>);
  registry.Add("LEFT(STRING text, INT count) -> STRING", "The first or last characters.", Lift<LeftPart>);
  registry.Add("RIGHT(STRING text, INT count) -> STRING", "", Lift<RightPart>);
  registry
      .Add("TRIM(KEYWORD side, STRING characters, STRING text) -> STRING",
           "`TRIM([BOTH|LEADING|TRAILING] [characters] FROM text)`: removes any of the characters from the ends.")
      .Binds(BindTrim);
  registry.Add("BTRIM(STRING text, STRING characters = ' ') -> STRING", "", Lift<TrimEnds<true, true>>);
  registry.Add("LTRIM(STRING text, STRING characters = ' ') -> STRING", "", Lift<TrimEnds<true, false>>);
  registry.Add("RTRIM(STRING text, STRING characters = ' ') -> STRING", "", Lift<TrimEnds<false, true>>);
  registry.Add("LPAD(STRING text, INT length, STRING padding) -> STRING?",
               "Pads or cuts to a length. NULL for a negative length or empty padding.", Lift<Pad<true>>);
  registry.Add("RPAD(STRING text, INT length, STRING padding) -> STRING?", "", Lift<Pad<false>>);
  registry.Add("REPEAT(STRING text, INT count) -> STRING", "The text several times.", Lift<RepeatText>);
  registry.Add("REPLACE(STRING text, STRING from, STRING to) -> STRING", "Replaces every occurrence.",
               Lift<ReplaceText>);
  registry.Add(
      "OVERLAY(STRING text, STRING part, INT from) -> STRING",
      "`OVERLAY(text PLACING part FROM from [FOR length])`: replaces a stretch, by default as long as the part.",
      Lift<OverlayWhole>);
  registry.Add("OVERLAY(STRING text, STRING part, INT from, INT length) -> STRING", "", Lift<Overlay>);
  registry
      .Add("TRANSLATE|TRANSLATE3(STRING text, STRING from, STRING to) -> STRING",
           "Replaces each character of `from` by the one at its place in `to`, or drops it. NULL counts as empty for "
           "both.",
           Lift<Translate>)
      .Binds(NullableAsFirst);
  registry.Add("POSITION|LOCATE(STRING part, STRING text, INT from = 1) -> INT",
               "Where the part first occurs, or 0. Also `POSITION(part IN text)`.", Lift<Locate>);
  registry.Add("INSTR(STRING text, STRING part) -> INT", "").Binds([](Expr& call) {
    return Replace(call, MakeCall("POSITION", {call.arguments[1], call.arguments[0]}));
  });
  registry
      .Add("INSTR(STRING text, STRING part, INT from, INT nth = 1) -> INT",
           "Where the part occurs for the nth time, or 0. From a negative position, it searches backwards.",
           Lift<LocateNth>)
      .Fails();
  registry.Add("STARTSWITH(STRING text, STRING start) -> BOOLEAN", "Whether it begins or ends so.", Lift<StartsWith>);
  registry.Add("STARTSWITH(BYTES bytes, BYTES start) -> BOOLEAN", "", Lift<StartsWith>);
  registry.Add("ENDSWITH(STRING text, STRING end) -> BOOLEAN", "", Lift<EndsWith>);
  registry.Add("ENDSWITH(BYTES bytes, BYTES end) -> BOOLEAN", "", Lift<EndsWith>);
  registry.Add("SPLIT(STRING text, STRING separator) -> ARRAY<STRING>",
               "The parts between separators, or with an empty one, the characters.", Lift<Split>);
  registry.Add("SPLIT_INDEX(STRING text, STRING separator, INT index) -> STRING?",
               "One of those parts, counted from 0. The separator may be given by its code.", Lift<SplitIndex>);
  registry.Add("SPLIT_INDEX(STRING text, INT code, INT index) -> STRING?", "").Binds([](Expr& call) {
    return Replace(
        call, MakeCall("SPLIT_INDEX", {call.arguments[0], *MakeCall("CHR", {call.arguments[1]}), call.arguments[2]}));
  });
  registry.Add("ASCII(STRING text) -> INT", "The first byte, with a sign, or 0.", Lift<FirstByte>);
  registry.Add("CHR(INT code) -> STRING", "The character of `code % 256`, or nothing if it is negative.",
               Lift<CharacterOf>);
  registry.Add("ELT(INT index, STRING texts...) -> STRING?", "The text at that position, if there is one.",
               Lift<Choose>);
  registry.Add("PRINTF(STRING format, [ANY values...]) -> STRING?",
               "Formats as Java does, with `%s %d %x %o %f %e %b %c %n`. NULL if the format does not fit the values.",
               Lift<Printf>);
  registry.Add("IS_ALPHA(STRING text) -> BOOLEAN!",
               "Whether it is all letters, all digits, or a number. False for NULL.", Lift<IsAllLetters>);
  registry.Add("IS_DIGIT(STRING text) -> BOOLEAN!", "", Lift<IsAllDigits>);
  registry.Add("IS_DECIMAL(STRING text) -> BOOLEAN!", "", Lift<IsNumber>);
}

}  // namespace weir
