// Text helpers on std::string_view, which Debian's Abseil does not accept. Views that are returned point into the
// argument.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// These four know ASCII only.
std::string ToUpper(std::string_view text);
std::string ToLower(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);
std::string_view TrimSpace(std::string_view text);

// Keeps empty parts, so there is always one at least.
std::vector<std::string_view> SplitText(std::string_view text, char separator);
std::string JoinText(std::span<const std::string> parts, std::string_view separator);

// The whole of `text` as a decimal integer with an optional sign. Nothing if it is not one, or does not fit.
std::optional<int64_t> ToInteger(std::string_view text);

// The candidate that `name` most likely misspells, if any is close.
std::optional<std::string> Nearest(std::string_view name, std::span<const std::string> candidates);
// "did you mean 'x'?", or nothing.
std::string DidYouMean(std::string_view name, std::span<const std::string> candidates);

// A user's value for a message: in single quotes, shortened, with control characters escaped.
std::string Quoted(std::string_view text);

// Appends `text` in quotes, with JSON's escapes. It is for the values of rows: json.h is for all other JSON.
void WriteJsonString(std::string_view text, std::string& out);

// Appends, with padding.
void WriteBase64(std::string_view bytes, std::string& out);
// Replaces the contents of `out`. Padding is optional. False, with `out` unspecified, if `text` is not base64.
bool ReadBase64(std::string_view text, std::string& out);

// Two lower-case digits for each byte.
std::string BytesToHex(std::string_view bytes);
// Nothing unless `text` is pairs of hexadecimal digits, in either case.
std::optional<std::string> HexToBytes(std::string_view text);

// `digits` hexadecimal digits from the system's entropy.
std::string RandomHex(int digits);

}  // namespace weir
