#include "common/base/strings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <random>

#include "common/base/utf8.h"

namespace weir {
namespace {

// Counts insertions, deletions, replacements and swaps of neighbours.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> current(b.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    current[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], before[j - 2] + 1);
      }
    }
    before.swap(previous);
    previous.swap(current);
  }
  return previous.back();
}

}  // namespace

std::string ToUpper(std::string_view text) { return absl::AsciiStrToUpper({text.data(), text.size()}); }

std::string ToLower(std::string_view text) { return absl::AsciiStrToLower({text.data(), text.size()}); }

bool EqualsIgnoreCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return absl::ascii_tolower(x) == absl::ascii_tolower(y); });
}

std::string_view TrimSpace(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> SplitText(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string JoinText(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::optional<int64_t> ToInteger(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<std::string> Nearest(std::string_view name, std::span<const std::string> candidates) {
  constexpr size_t kLongestName = 200;
  if (name.size() > kLongestName) return std::nullopt;
  const std::string wanted = ToLower(name);
  std::optional<std::string> nearest;
  size_t too_far = ((name.size() + 2) / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= name.size() + too_far) continue;
    const size_t distance = EditDistance(wanted, ToLower(candidate));
    if (distance < too_far && distance < std::max(name.size(), candidate.size())) {
      too_far = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string DidYouMean(std::string_view name, std::span<const std::string> candidates) {
  const std::optional<std::string> nearest = Nearest(name, candidates);
  return nearest ? fmt::format("did you mean '{}'?", *nearest) : "";
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShown = 120;
  size_t size = std::min(text.size(), kShown);
  while (size > 0 && size < text.size() && !StartsCharacter(text[size])) --size;
  std::string quoted = "'";
  for (const char c : text.substr(0, size)) {
    if (absl::ascii_iscntrl(c)) {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + (size < text.size() ? "...'" : "'");
}

void WriteJsonString(std::string_view text, std::string& out) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out += '"';
  size_t written = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    if (c >= ' ' && c != '"' && c != '\\') [[likely]]
      continue;
    out += text.substr(written, i - written);
    written = i + 1;
    out += '\\';
    if (const size_t known = kEscaped.find(text[i]); known != std::string_view::npos) {
      out += kLetters[known];
    } else {
      out += c < 16 ? "u000" : "u001";
      out += "0123456789ABCDEF"[c % 16];
    }
  }
  out += text.substr(written);
  out += '"';
}

void WriteBase64(std::string_view bytes, std::string& out) {
  const size_t start = out.size();
  out.resize(start + ((bytes.size() + 2) / 3 * 4));
  // It also writes the zero byte that ends the string.
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data() + start),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
}

bool ReadBase64(std::string_view text, std::string& out) {
  // Abseil would pass over spaces and dots, which Flink refuses.
  const auto is_base64 = [](char c) { return absl::ascii_isalnum(c) || c == '+' || c == '/' || c == '='; };
  return std::ranges::all_of(text, is_base64) && absl::Base64Unescape({text.data(), text.size()}, &out);
}

std::string BytesToHex(std::string_view bytes) { return absl::BytesToHexString({bytes.data(), bytes.size()}); }

std::optional<std::string> HexToBytes(std::string_view text) {
  if (text.size() % 2 != 0 || !std::ranges::all_of(text, absl::ascii_isxdigit)) return std::nullopt;
  return absl::HexStringToBytes({text.data(), text.size()});
}

std::string RandomHex(int digits) {
  std::random_device entropy;
  std::string text;
  while (std::ssize(text) < digits) text += fmt::format("{:08x}", entropy());
  text.resize(digits);
  return text;
}

}  // namespace weir
