// Hashes, bytes as text, character sets and URLs.
#include <absl/strings/ascii.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/charset.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/data/scalar_text.h"
#include "common/expr/lift.h"
#include "common/expr/registry.h"

namespace weir {
namespace {

using Bytes = std::string_view;
using MaybeBytes = std::optional<std::string_view>;

KernelPtr DigestKernel(const Expr& call, const EvalContext& context) {
  const std::shared_ptr<EVP_MD> digest(EVP_MD_fetch(nullptr, call.function.c_str(), nullptr), EVP_MD_free);
  return LiftBody(call, context, [digest](Call& row, Bytes bytes) -> MaybeBytes {
    std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
    unsigned size = 0;
    if (!digest || EVP_Digest(bytes.data(), bytes.size(), hash.data(), &size, digest.get(), nullptr) != 1)
      return row.Fail("this machine's OpenSSL does not offer {}", row.expr().function);
    return row.Keep(BytesToHex({reinterpret_cast<const char*>(hash.data()), size}));
  });
}

Status BindSha2(Expr& call) {
  std::vector<ExprPtr> cases;
  for (const int bits : {224, 256, 384, 512}) {
    WEIR_ASSIGN_OR_RETURN(cases.emplace_back(), MakeCall("=", {call.arguments[1], MakeInteger(bits, Type::Int())}));
    WEIR_ASSIGN_OR_RETURN(cases.emplace_back(), MakeCall(fmt::format("SHA{}", bits), {call.arguments[0]}));
    if (ConstantOf<int64_t>(call.arguments[1]) == bits) return Replace(call, cases.back());
  }
  if (ConstantOf<int64_t>(call.arguments[1])) return WrongArguments(call, "the length is 224, 256, 384 or 512");
  cases.push_back(MakeNull(Type::String()));
  return Replace(call, MakeCall("CASE", std::move(cases)));
}

Bytes ToBase64(Call& call, Bytes bytes) {
  std::string& out = call.Scratch();
  WriteBase64(bytes, out);
  return call.Keep(out);
}

MaybeBytes FromBase64(Call& call, Bytes text) {
  std::string& bytes = call.Scratch();
  if (!ReadBase64(text, bytes)) return call.Fail("FROM_BASE64: {} is not base64", Quoted(text));
  return call.Keep(RepairUtf8(bytes));
}

Bytes NumberToHex(Call& call, int64_t value) { return call.Keep(fmt::format("{:X}", static_cast<uint64_t>(value))); }
Bytes NumberToBinary(Call& call, int64_t value) { return call.Keep(fmt::format("{:b}", static_cast<uint64_t>(value))); }
Bytes ToHex(Call& call, Bytes bytes) { return call.Keep(ToUpper(BytesToHex(bytes))); }

// As in Flink, a first digit that is left over gives a zero byte.
MaybeBytes FromHex(Call& call, Bytes text) {
  const size_t left_over = text.size() % 2;
  std::optional<std::string> bytes = HexToBytes(call.Scratch().append(left_over, '0').append(text));
  if (!bytes) return std::nullopt;
  if (left_over > 0) bytes->front() = '\0';
  return call.Keep(*bytes);
}

enum class CharacterSet : uint8_t { kUtf8, kAscii, kLatin1, kUtf16, kUtf16Big, kUtf16Little };

std::optional<CharacterSet> CharacterSetNamed(Call& call, Bytes name) {
  constexpr std::array<std::string_view, 6> kNames = {"UTF-8",  "US-ASCII", "ISO-8859-1",
                                                      "UTF-16", "UTF-16BE", "UTF-16LE"};
  const auto* found = std::ranges::find_if(kNames, [&](Bytes known) { return EqualsIgnoreCase(known, name); });
  if (found != kNames.end()) return static_cast<CharacterSet>(found - kNames.begin());
  if (EqualsIgnoreCase(name, "UTF8")) return CharacterSet::kUtf8;
  return call.Fail(
      "the character set {} is not supported; use UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE or UTF-16LE",
      Quoted(name));
}

// A call's converters, made when they are first needed.
class Converters {
 public:
  // Null if the call has failed for want of it.
  CharsetConverter* Between(Call& call, const char* from, const char* to) {
    std::shared_ptr<CharsetConverter>& converter = converters_[{from, to}];
    if (converter) return converter.get();
    StatusOr<std::unique_ptr<CharsetConverter>> made = CharsetConverter::Make(from, to);
    if (made.ok()) {
      converter = *std::move(made);
    } else {
      call.Fail("{}", Message(made.status()));
    }
    return converter.get();
  }

 private:
  std::map<std::pair<Bytes, Bytes>, std::shared_ptr<CharsetConverter>> converters_;
};

// As in Java, plain UTF-16 is big-endian unless a mark says otherwise, and is written with a mark.
constexpr Bytes kBigEndianMark = "\xFE\xFF";
constexpr Bytes kLittleEndianMark = "\xFF\xFE";

const char* Utf16Name(bool little_endian) { return little_endian ? "UTF-16LE" : "UTF-16BE"; }

// These two hold the first code points of Unicode, in a byte each.
bool IsOneByte(CharacterSet set) { return set == CharacterSet::kAscii || set == CharacterSet::kLatin1; }
bool Holds(CharacterSet set, char32_t code_point) { return code_point < (set == CharacterSet::kAscii ? 0x80 : 0x100); }

MaybeBytes EncodeText(Converters& converters, Call& call, Bytes text, CharacterSet set) {
  if (set == CharacterSet::kUtf8) return text;
  std::string& out = call.Scratch();
  if (IsOneByte(set)) {
    while (!text.empty()) {
      const char32_t code_point = TakeCodePoint(text);
      out += Holds(set, code_point) ? static_cast<char>(code_point) : '?';
    }
    return call.Keep(out);
  }
  CharsetConverter* const converter = converters.Between(call, "UTF-8", Utf16Name(set == CharacterSet::kUtf16Little));
  if (converter == nullptr) return std::nullopt;
  if (set == CharacterSet::kUtf16 && !text.empty()) out += kBigEndianMark;
  converter->ConvertAll(RepairUtf8(text), out);
  return call.Keep(out);
}

MaybeBytes DecodeText(Converters& converters, Call& call, Bytes bytes, CharacterSet set) {
  if (set == CharacterSet::kUtf8) return call.Keep(RepairUtf8(bytes));
  std::string& out = call.Scratch();
  if (IsOneByte(set)) {
    for (const uint8_t byte : bytes) AppendCodePoint(Holds(set, byte) ? byte : kReplacementCharacter, out);
    return call.Keep(out);
  }
  bool little_endian = set == CharacterSet::kUtf16Little;
  if (set == CharacterSet::kUtf16 && (bytes.starts_with(kBigEndianMark) || bytes.starts_with(kLittleEndianMark))) {
    little_endian = bytes.starts_with(kLittleEndianMark);
    bytes.remove_prefix(sizeof(char16_t));
  }
  CharsetConverter* const converter = converters.Between(call, Utf16Name(little_endian), "UTF-8");
  if (converter == nullptr) return std::nullopt;
  for (Bytes bad = converter->ConvertAll(bytes, out); !bad.empty(); bad = converter->ConvertAll(bad, out)) {
    AppendCodePoint(kReplacementCharacter, out);
    bad.remove_prefix(std::min(sizeof(char16_t), bad.size()));
  }
  return call.Keep(out);
}

template <auto kConvert>
KernelPtr CharsetKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context, [converters = Converters()](Call& row, Bytes value, Bytes name) mutable -> MaybeBytes {
    const std::optional<CharacterSet> set = CharacterSetNamed(row, name);
    return set ? kConvert(converters, row, value, *set) : std::nullopt;
  });
}

KernelPtr UuidKernel(const Expr& call, const EvalContext& context) {
  std::random_device entropy;
  std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
  return LiftBody(call, context, [random = std::mt19937_64(seed)](Call& row) mutable {
    const uint64_t high = random();
    const uint64_t low = random();
    return row.Keep(fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xFFFF, high & 0xFFF,
                                0x8000 | (low >> 50), low & 0xFFFF'FFFF'FFFF));
  });
}

// As Java's URLEncoder, which keeps other characters than libcurl does.
Bytes EncodeForUrl(Call& call, Bytes text) {
  std::string& out = call.Scratch();
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || Bytes(".-*_").find(c) != Bytes::npos) {
      out += c;
    } else if (c == ' ') {
      out += '+';
    } else {
      out += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return call.Keep(out);
}

MaybeBytes DecodeFromUrl(Call& call, Bytes text) {
  std::string& bytes = call.Scratch();
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      bytes += text[i] == '+' ? ' ' : text[i];
      continue;
    }
    const std::optional<std::string> byte = HexToBytes(text.substr(i + 1, 2));
    if (!byte || byte->empty()) return std::nullopt;
    bytes += *byte;
    i += 2;
  }
  return call.Keep(RepairUtf8(bytes));
}

// Cuts `text` at the first `mark`, and gives what followed it.
MaybeBytes CutAt(Bytes& text, char mark) {
  const size_t at = text.find(mark);
  if (at == Bytes::npos) return std::nullopt;
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

// As java.net.URL has it, which knows only a few protocols.
MaybeBytes UrlPart(Bytes url, Bytes part) {
  constexpr std::array<std::string_view, 6> kProtocols = {"http", "https", "ftp", "file", "jar", "mailto"};
  Bytes scheme = TrimSpace(url);
  Bytes rest = CutAt(scheme, ':').value_or("");
  const auto* protocol = std::ranges::find_if(kProtocols, [&](Bytes known) { return EqualsIgnoreCase(known, scheme); });
  if (protocol == kProtocols.end() || scheme.size() == url.size()) return std::nullopt;
  const MaybeBytes fragment = CutAt(rest, '#');
  MaybeBytes authority;
  if (rest.starts_with("//")) {
    authority = rest.substr(2, rest.find_first_of("/?", 2) - 2);
    rest.remove_prefix(2 + authority->size());
  }
  Bytes user = authority.value_or("");
  const MaybeBytes after_user = CutAt(user, '@');
  const Bytes place = after_user.value_or(user);
  const Bytes host = place.substr(0, place.find(':', place.starts_with('[') ? place.find(']') : 0));
  if (place.find_first_not_of("0123456789", host.size() + 1) != Bytes::npos) return std::nullopt;
  if (part == "PROTOCOL") return *protocol;
  if (part == "HOST") return host;
  if (part == "AUTHORITY") return authority;
  if (part == "USERINFO") return after_user ? MaybeBytes(user) : std::nullopt;
  if (part == "REF") return fragment;
  if (part == "FILE") return rest;
  const MaybeBytes query = CutAt(rest, '?');
  if (part == "PATH") return rest;
  return part == "QUERY" ? query : std::nullopt;
}

MaybeBytes UrlParameter(Bytes url, Bytes part, Bytes key) {
  for (MaybeBytes rest = part == "QUERY" ? UrlPart(url, part) : std::nullopt; rest;) {
    Bytes name = *rest;
    rest = CutAt(name, '&');
    if (const MaybeBytes value = CutAt(name, '='); value && name == key) return value;
  }
  return std::nullopt;
}

}  // namespace

void RegisterEncodings(Registry& registry) {
  registry.Add("MD5(STRING text) -> STRING", "A hash of the text's UTF-8, in hexadecimal.", DigestKernel);
  for (const char* signature :
       {"SHA1(STRING text) -> STRING", "SHA224(STRING text) -> STRING", "SHA256(STRING text) -> STRING",
        "SHA384(STRING text) -> STRING", "SHA512(STRING text) -> STRING"}) {
    registry.Add(signature, "", DigestKernel);
  }
  registry.Add("SHA2(STRING text, INT bits) -> STRING?", "").Binds(BindSha2);
  registry.Add("TO_BASE64(STRING text) -> STRING", "To and from base64.", Lift<ToBase64>);
  registry.Add("TO_BASE64(BYTES bytes) -> STRING", "", Lift<ToBase64>);
  registry.Add("FROM_BASE64(STRING text) -> STRING", "", Lift<FromBase64>).Fails();
  registry.Add("HEX(INT number) -> STRING", "In hexadecimal or binary. A negative number shows 64 bits.",
               Lift<NumberToHex>);
  registry.Add("HEX(STRING text) -> STRING", "", Lift<ToHex>);
  registry.Add("BIN(INT number) -> STRING", "", Lift<NumberToBinary>);
  registry.Add("UNHEX(STRING text) -> BYTES?", "The bytes of hexadecimal text, or NULL.", Lift<FromHex>);
  registry
      .Add("ENCODE(STRING text, STRING charset) -> BYTES",
           "To and from `UTF-8`, `US-ASCII`, `ISO-8859-1`, `UTF-16`, `UTF-16BE` or `UTF-16LE`.",
           CharsetKernel<EncodeText>)
      .Fails();
  registry.Add("DECODE(BYTES bytes, STRING charset) -> STRING", "", CharsetKernel<DecodeText>).Fails();
  registry.Add("UUID() -> STRING", "A random UUID.", UuidKernel).Varies();
  registry.Add("URL_ENCODE(STRING text) -> STRING",
               "To and from the encoding of HTML forms. Malformed text decodes to NULL.", Lift<EncodeForUrl>);
  registry.Add("URL_DECODE(STRING text) -> STRING?", "", Lift<DecodeFromUrl>);
  registry.Add(
      "PARSE_URL(STRING url, STRING part) -> STRING?",
      "The `PROTOCOL`, `HOST`, `PATH`, `QUERY`, `REF`, `AUTHORITY`, `FILE` or `USERINFO`, or one value of the `QUERY`.",
      Lift<UrlPart>);
  registry.Add("PARSE_URL(STRING url, STRING part, STRING key) -> STRING?", "", Lift<UrlParameter>);
}

}  // namespace weir
