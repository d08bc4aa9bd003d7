#include "formats/csv/csv_header_guess.h"

#include <algorithm>
#include <array>
#include <set>

#include "common/base/scan.h"
#include "common/base/strings.h"
#include "formats/text/type_guess.h"

namespace weir {
namespace {

enum class Look : uint8_t { kBlank, kText, kYear, kInteger, kFraction, kTime, kBoolean };

Look LookOf(std::string_view text, const CsvOptions& options) {
  if (TrimSpace(text).empty() || text == options.null_literal) return Look::kBlank;
  TypeGuess guess;
  guess.Add(text, options.style);
  const Type type = guess.type();
  if (type.is_integer()) {
    const int64_t value = ToInteger(TrimSpace(text)).value_or(0);
    return value >= 1900 && value <= 2100 ? Look::kYear : Look::kInteger;
  }
  if (type.is_text()) return Look::kText;
  if (type.is_numeric()) return Look::kFraction;
  return type.id() == TypeId::kBoolean ? Look::kBoolean : Look::kTime;
}

// A field of the first record, and what stands below it.
struct Top {
  std::string_view text;
  Look look;
  std::set<Look> below = {};
  bool recurs = false;

  [[nodiscard]] bool is_value() const { return look != Look::kBlank && look != Look::kText; }
  [[nodiscard]] bool is_whole() const { return look == Look::kYear || look == Look::kInteger; }
  [[nodiscard]] bool tops_values() const { return look == Look::kText && !below.empty() && !below.contains(look); }
  [[nodiscard]] bool tops_integers() const { return below.contains(Look::kYear) || below.contains(Look::kInteger); }
  [[nodiscard]] bool stands_out() const { return !below.empty() && !below.contains(look); }
};

std::vector<Top> TopsOf(std::span<const SampledRecord> records, const CsvOptions& options) {
  const std::vector<std::string>& first = records.front().fields;
  std::vector<Top> tops;
  tops.reserve(first.size());
  for (const std::string& field : first) tops.push_back({TrimSpace(field), LookOf(field, options)});
  for (const SampledRecord& record : records.subspan(1)) {
    if (record.fields.size() != first.size() || record.fields == first) continue;
    for (size_t i = 0; i < tops.size(); ++i) {
      const Look look = LookOf(record.fields[i], options);
      if (look == Look::kBlank || MeansNoValue(record.fields[i])) continue;
      tops[i].below.insert(look);
      tops[i].recurs |= record.fields[i] == first[i];
    }
  }
  return tops;
}

// Whether they are whole numbers that all rise or all fall, by at most `step`.
bool AreSeries(std::span<const Top> values, int64_t step) {
  if (values.size() < 2 || !std::ranges::all_of(values, &Top::is_whole)) return false;
  const auto number = [&](size_t i) { return Int128{ToInteger(values[i].text).value_or(0)}; };
  const int sign = number(1) > number(0) ? 1 : -1;
  for (size_t i = 1; i < values.size(); ++i) {
    const Int128 rise = (number(i) - number(i - 1)) * sign;
    if (rise < 1 || rise > step) return false;
  }
  return true;
}

// Cross tables name their columns by years, dates or sizes. `values` are all of the first record's.
HeaderGuess GuessLabels(std::span<const Top> values, bool has_blank_corner) {
  const auto all = [&](auto test) { return std::ranges::all_of(values, test); };
  const auto is_year = [](const Top& top) { return top.look == Look::kYear; };
  const auto tops_years = [](const Top& top) { return top.below.empty() || top.below == std::set{Look::kYear}; };
  if (all(is_year) && AreSeries(values, 10) && !all(tops_years))
    return values.size() > 2 || all(&Top::stands_out) ? HeaderGuess::kEvident : HeaderGuess::kInDoubt;

  const bool unlike = all([](const Top& top) { return top.stands_out() && !(top.is_whole() && top.tops_integers()); });
  const auto is_label = [&](const Top& top) { return is_year(top) || top.look == Look::kTime; };
  const bool rises = AreSeries(values, INT64_MAX);
  if (unlike && (all(is_label) || (rises && (has_blank_corner || values.size() > 2)))) return HeaderGuess::kEvident;
  const bool is_suspect = rises ? unlike || has_blank_corner : unlike && has_blank_corner;
  if (is_suspect || (all(is_year) && all(&Top::stands_out))) return HeaderGuess::kInDoubt;
  return HeaderGuess::kRow;
}

}  // namespace

HeaderGuess GuessHeader(std::span<const SampledRecord> records, const CsvOptions& options) {
  const std::vector<Top> tops = TopsOf(records, options);
  const auto any = [&](auto test) { return std::ranges::any_of(tops, test); };
  const auto names_values = [](const Top& top) {
    return top.tops_values() && !MeansNoValue(top.text) && !IsDecimalDigit(top.text.front());
  };
  std::vector<Top> values;
  std::ranges::copy_if(tops, std::back_inserter(values), &Top::is_value);
  if (values.empty()) {
    if (any(&Top::tops_values)) return HeaderGuess::kEvident;
    return any(&Top::recurs) ? HeaderGuess::kInDoubt : HeaderGuess::kLikely;
  }
  // A12 above numbers may be a code among codes.
  if (any([&](const Top& top) { return names_values(top) && std::ranges::none_of(top.text, IsDecimalDigit); }))
    return HeaderGuess::kEvident;
  const HeaderGuess guess = GuessLabels(values, tops.front().look == Look::kBlank && !tops.front().below.empty());
  return guess == HeaderGuess::kRow && any(names_values) ? HeaderGuess::kInDoubt : guess;
}

}  // namespace weir
