// Parts of times, and the distances between them.
#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/expr/overflow.h"
#include "common/expr/registry.h"
#include "common/expr/wall_clock.h"

namespace weir {
namespace {

using enum TypeId;

// The units up to kMonth are counted in months, and the next ones up to kNanosecond in nanoseconds.
enum class Unit : uint8_t {
  kMillennium,
  kCentury,
  kDecade,
  kYear,
  kQuarter,
  kMonth,
  kWeek,
  kDay,
  kHour,
  kMinute,
  kSecond,
  kMillisecond,
  kMicrosecond,
  kNanosecond,
  kIsoYear,
  kDayOfYear,
  kDayOfWeek,
  kIsoDayOfWeek,
  kEpoch
};

constexpr std::array<std::string_view, 19> kUnitNames = {
    "MILLENNIUM", "CENTURY",     "DECADE",      "YEAR",       "QUARTER", "MONTH", "WEEK", "DAY",    "HOUR", "MINUTE",
    "SECOND",     "MILLISECOND", "MICROSECOND", "NANOSECOND", "ISOYEAR", "DOY",   "DOW",  "ISODOW", "EPOCH"};
constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr std::array<int64_t, 14> kUnitLengths = {12'000,
                                                  1200,
                                                  120,
                                                  12,
                                                  3,
                                                  1,
                                                  604'800 * kNanosPerSecond,
                                                  86'400 * kNanosPerSecond,
                                                  3600 * kNanosPerSecond,
                                                  60 * kNanosPerSecond,
                                                  kNanosPerSecond,
                                                  1'000'000,
                                                  1000,
                                                  1};

int64_t LengthOf(Unit unit) { return kUnitLengths[static_cast<size_t>(unit)]; }
Unit UnitIn(const Expr& call, size_t argument) {
  return static_cast<Unit>(KeywordIndex(call, argument, kUnitNames).value_or(0));
}

template <size_t kArgument>
Status CheckLengthUnit(Expr& call) {
  return KeywordIndex(call, kArgument, std::span(kUnitNames).first(kUnitLengths.size())).status();
}

Int128 NanosOf(Timestamp time) { return (Int128{time.seconds} * kNanosPerSecond) + time.nanos; }
WallClock FromNanos(Int128 nanos) {
  return {
      {static_cast<int64_t>(FloorDiv(nanos, kNanosPerSecond)), static_cast<int32_t>(FloorMod(nanos, kNanosPerSecond))}};
}
int64_t MonthNumber(CivilDate date) { return (date.year * 12) + date.month - 1; }
CivilDate FirstOfMonth(int64_t number) { return {FloorDiv(number, 12), static_cast<int>(FloorMod(number, 12)) + 1}; }
WallClock OnDay(int64_t days, int64_t second, int32_t nanos) { return {{(days * kSecondsPerDay) + second, nanos}}; }

WallClock AddMonths(WallClock time, int64_t months) {
  const CivilDate date = CivilFromDays(time.days());
  CivilDate moved = FirstOfMonth(MonthNumber(date) + static_cast<int32_t>(months));
  moved.day = std::min(date.day, DaysInMonth(moved.year, moved.month));
  return OnDay(DaysFromCivil(moved), time.second_of_day(), time.nanos);
}

Timestamp AddMillis(Timestamp time, int64_t millis) {
  const int64_t nanos = time.nanos + (FloorMod(millis, 1000) * 1'000'000);
  return {time.seconds + FloorDiv(millis, 1000) + (nanos / kNanosPerSecond),
          static_cast<int32_t>(nanos % kNanosPerSecond)};
}

KernelPtr ShiftKernel(const Expr& call, const EvalContext& context) {
  const int64_t sign = call.function == "+" ? 1 : -1;
  if (call.arguments[1]->type.id() == kIntervalMonths) {
    return LiftBody(call, context, [sign](Call& row, WallClock time, int64_t months) {
      const int64_t narrow = static_cast<int32_t>(months);
      if (narrow != months) row.Overflow();
      return AddMonths(time, sign * narrow);
    });
  }
  if (call.type.id() == kDate) {
    return LiftChecked<2>(call, context, [sign, width = IntegerWidth(Type::Int())](int64_t days, int64_t millis) {
      return Narrowed(Int128{days} + Int128{sign * (millis / kMillisPerDay)}, width);
    });
  }
  if (call.type.is_timestamp() && call.type.layout() == Layout::kInt64 && call.type.precision() >= 3) {
    return LiftChecked<2>(call, context, [factor = sign * 1000](int64_t micros, int64_t millis) {
      CheckedInteger sum;
      sum.overflows = __builtin_mul_overflow(factor, millis, &sum.value);
      sum.overflows |= __builtin_add_overflow(micros, sum.value, &sum.value);
      return sum;
    });
  }
  return LiftBody(call, context, [sign](Timestamp time, int64_t millis) {
    return AddMillis(time, sign * std::max(millis, -INT64_MAX));
  });
}

// A constant interval is taken to be far too short.
bool ShiftMayOverflow(const Expr& call) { return call.arguments[1]->kind != Expr::Kind::kLiteral; }

Status BindShift(Expr& call) {
  const bool in_months = call.arguments[1]->type.id() == kIntervalMonths;
  if (call.type.id() == kTime && in_months) return WrongArguments(call, "a TIME has no months");
  // A watermark that lags by a fraction of a second keeps that fraction.
  const bool whole_seconds = ConstantOf<int64_t>(call.arguments[1]).value_or(0) % 1000 == 0;
  if (call.type.is_timestamp() && call.type.precision() < 3 && !in_months && !whole_seconds)
    SetType(call, Type(call.type.id(), 3));
  return OkStatus();
}

Status BindTimestampAdd(Expr& call) {
  WEIR_RETURN_IF_ERROR(
      KeywordIndex(call, 0, std::span(kUnitNames).first(static_cast<size_t>(Unit::kMicrosecond))).status());
  const Unit unit = UnitIn(call, 0);
  if (call.type.id() == kDate && unit > Unit::kDay) WEIR_RETURN_IF_ERROR(CastArgument(call, 2, Type::Timestamp(6)));
  const ExprPtr one = unit <= Unit::kMonth ? MakeInteger(LengthOf(unit), Type(kIntervalMonths))
                                           : MakeInteger(LengthOf(unit) / 1'000'000, Type(kIntervalMillis));
  WEIR_ASSIGN_OR_RETURN(const ExprPtr interval, MakeCall("*", {one, call.arguments[1]}));
  return Replace(call, MakeCall("+", {call.arguments[2], interval}));
}

// Whole months, where the end of a shorter month stands for the days that it lacks.
int64_t MonthsBetween(WallClock from, WallClock to) {
  if (NanosOf(to) < NanosOf(from)) return -MonthsBetween(to, from);
  const int64_t months = MonthNumber(CivilFromDays(to.days())) - MonthNumber(CivilFromDays(from.days()));
  return NanosOf(AddMonths(from, months)) > NanosOf(to) ? months - 1 : months;
}

Status BindTimestampDiff(Expr& call) {
  WEIR_RETURN_IF_ERROR(CheckLengthUnit<0>(call));
  if (UnitIn(call, 0) > Unit::kSecond) SetType(call, Type::BigInt());
  const std::optional<Type> common = CommonType(call.arguments[1]->type, call.arguments[2]->type);
  if (!common) return WrongArguments(call, "a TIME can only be compared with a TIME");
  WEIR_RETURN_IF_ERROR(CastArgument(call, 1, *common));
  return CastArgument(call, 2, *common);
}

KernelPtr TimestampDiffKernel(const Expr& call, const EvalContext& context) {
  const Unit unit = UnitIn(call, 0);
  const int64_t length = LengthOf(unit);
  if (unit <= Unit::kMonth) {
    return LiftBody(call, context,
                    [length](Cell /*unit*/, WallClock from, WallClock to) { return MonthsBetween(from, to) / length; });
  }
  return LiftBody(call, context,
                  [length, width = IntegerWidth(call.type)](Call& row, Cell /*unit*/, Timestamp from, Timestamp to) {
                    const CheckedInteger count = Narrowed((NanosOf(to) - NanosOf(from)) / length, width);
                    if (count.overflows) row.Overflow();
                    return count.value;
                  });
}

int64_t DatePart(Unit unit, int64_t day) {
  const CivilDate date = CivilFromDays(day);
  const int64_t thursday = day + 4 - IsoWeekday(day);
  switch (unit) {
    case Unit::kMillennium: return FloorDiv(date.year + 999, 1000);
    case Unit::kCentury: return FloorDiv(date.year + 99, 100);
    case Unit::kDecade: return date.year / 10;
    case Unit::kYear: return date.year;
    case Unit::kQuarter: return (date.month + 2) / 3;
    case Unit::kMonth: return date.month;
    case Unit::kWeek: return ((thursday - DaysFromCivil({CivilFromDays(thursday).year})) / 7) + 1;
    case Unit::kIsoYear: return CivilFromDays(thursday).year;
    case Unit::kDayOfYear: return day - DaysFromCivil({date.year}) + 1;
    case Unit::kDayOfWeek: return (IsoWeekday(day) % 7) + 1;
    case Unit::kIsoDayOfWeek: return IsoWeekday(day);
    default: return date.day;
  }
}

int64_t PartOf(Unit unit, WallClock time) {
  switch (unit) {
    case Unit::kHour: return time.second_of_day() / 3600;
    case Unit::kMinute: return time.second_of_day() / 60 % 60;
    case Unit::kSecond: return time.second_of_day() % 60;
    case Unit::kMillisecond:
    case Unit::kMicrosecond:
    case Unit::kNanosecond: return time.nanos / LengthOf(unit);
    default: return DatePart(unit, time.days());
  }
}

bool HasPart(TypeId type, Unit unit) {
  const bool of_clock = unit >= Unit::kHour && unit <= Unit::kNanosecond;
  switch (type) {
    case kTime: return of_clock || unit == Unit::kEpoch;
    case kIntervalMonths: return unit <= Unit::kMonth;
    case kIntervalMillis: return of_clock || unit == Unit::kDay || unit == Unit::kEpoch;
    default: return true;
  }
}

Status BindExtract(Expr& call) {
  WEIR_RETURN_IF_ERROR(KeywordIndex(call, 0, kUnitNames).status());
  const Unit unit = UnitIn(call, 0);
  const TypeId from = call.arguments[1]->type.id();
  if (!HasPart(from, unit)) {
    return WrongArguments(call, fmt::format("it has no {}", kUnitNames[static_cast<size_t>(unit)]));
  }
  return OkStatus();
}

KernelPtr ExtractKernel(const Expr& call, const EvalContext& context) {
  const Unit unit = UnitIn(call, 0);
  if (unit == Unit::kEpoch) return LiftBody(call, context, [](Cell /*unit*/, Timestamp time) { return time.seconds; });
  return LiftBody(call, context, [unit](Cell /*unit*/, WallClock time) { return PartOf(unit, time); });
}

int64_t PartOfInterval(Unit unit, int64_t interval) {
  if (unit == Unit::kQuarter) return (interval % 12 / 3) + 1;
  if (unit <= Unit::kMonth) return unit == Unit::kMonth ? interval % 12 : interval / LengthOf(unit);
  if (unit == Unit::kEpoch || unit == Unit::kDay) return interval / (unit == Unit::kDay ? kMillisPerDay : 1000);
  return (interval < 0 ? -1 : 1) * PartOf(unit, FromNanos(static_cast<Int128>(Magnitude(interval)) * 1'000'000));
}

KernelPtr ExtractIntervalKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context,
                  [unit = UnitIn(call, 0)](Cell /*unit*/, int64_t interval) { return PartOfInterval(unit, interval); });
}

WallClock RoundTime(WallClock time, Unit unit, bool up) {
  const int64_t length = LengthOf(unit);
  if (unit <= Unit::kMonth) {
    // Centuries and millennia begin with a year 1.
    const int64_t month = MonthNumber(CivilFromDays(time.days()));
    const int64_t first = month - FloorMod(month - (unit <= Unit::kCentury ? 12 : 0), length);
    const WallClock floor = OnDay(DaysFromCivil(FirstOfMonth(first)), 0, 0);
    return up && NanosOf(floor) < NanosOf(time) ? AddMonths(floor, length) : floor;
  }
  // Weeks begin on Sunday, as 1970-01-04 was.
  const Int128 excess = FloorMod(NanosOf(time) - (unit == Unit::kWeek ? 3 * LengthOf(Unit::kDay) : 0), length);
  return FromNanos(NanosOf(time) - excess + (up && excess != 0 ? length : 0));
}

KernelPtr RoundTimeKernel(const Expr& call, const EvalContext& context) {
  const Unit unit = UnitIn(call, 1);
  const bool up = call.function == "CEIL";
  if (call.type.id() == kTimestampLtz && unit >= Unit::kHour) {
    // Keeping the offset tells apart the two passes of an hour that repeats.
    return LiftBody(call, context, [unit, up](Call& row, Timestamp instant) -> Timestamp {
      const int64_t offset = row.zone().OffsetAtInstant(instant.seconds);
      const WallClock rounded = RoundTime({{instant.seconds + offset, instant.nanos}}, unit, up);
      return {rounded.seconds - offset, rounded.nanos};
    });
  }
  return LiftBody(call, context, [unit, up](WallClock time) { return RoundTime(time, unit, up); });
}

Status BindOverlaps(Expr& call) {
  std::array<ExprPtr, 4> ends;
  for (const size_t i : {0, 2}) {
    const ExprPtr& start = call.arguments[i];
    WEIR_ASSIGN_OR_RETURN(const ExprPtr end, call.arguments[i + 1]->type.is_interval()
                                                 ? MakeCall("+", {start, call.arguments[i + 1]})
                                                 : call.arguments[i + 1]);
    WEIR_ASSIGN_OR_RETURN(ends[i], MakeCall("LEAST", {start, end}));
    WEIR_ASSIGN_OR_RETURN(ends[i + 1], MakeCall("GREATEST", {start, end}));
  }
  WEIR_ASSIGN_OR_RETURN(const ExprPtr first_reaches, MakeCall(">=", {ends[1], ends[2]}));
  WEIR_ASSIGN_OR_RETURN(const ExprPtr second_reaches, MakeCall(">=", {ends[3], ends[0]}));
  return Replace(call, MakeCall("AND", {first_reaches, second_reaches}));
}

Status BindNamedPart(Expr& call) {
  std::string_view unit = call.function;
  if (unit == "DAYOFYEAR") unit = "DOY";
  if (unit == "DAYOFWEEK") unit = "DOW";
  if (unit == "DAYOFMONTH") unit = "DAY";
  return Replace(call, MakeCall("EXTRACT", {MakeText(unit), call.arguments[0]}));
}

}  // namespace

void RegisterTimeArithmetic(Registry& registry) {
  registry
      .Add("+(DATETIME time, INTERVAL interval) -> time",
           "Moves a time. Adding months stops at the end of a shorter one. A `DATE` moves by whole days.", ShiftKernel)
      .Binds(BindShift)
      .Overflows(ShiftMayOverflow);
  registry.Add("-(DATETIME time, INTERVAL interval) -> time", "", ShiftKernel)
      .Binds(BindShift)
      .Overflows(ShiftMayOverflow);
  registry.Add("+(INTERVAL interval, DATETIME time) -> time", "").Binds([](Expr& call) {
    return Replace(call, MakeCall("+", {call.arguments[1], call.arguments[0]}));
  });
  registry
      .Add("TIMESTAMPADD(KEYWORD unit, INT count, DATETIME time) -> time",
           "Adds units from `YEAR` to `MILLISECOND`. Those shorter than a day make a `TIMESTAMP` of a `DATE`.")
      .Binds(BindTimestampAdd);
  registry
      .Add("TIMESTAMPDIFF(KEYWORD unit, DATETIME from, DATETIME to) -> INT",
           "The whole units between two times, as a `BIGINT` for units below a second.", TimestampDiffKernel)
      .Binds(BindTimestampDiff)
      .Overflows();
  registry
      .Add("EXTRACT(KEYWORD unit, DATETIME time) -> BIGINT",
           "`EXTRACT(unit FROM time)`. The units go from `MILLENNIUM` to `NANOSECOND`, with `WEEK` and `ISOYEAR` by "
           "ISO 8601, `DOY`, `DOW` (Sunday is 1), `ISODOW` (Monday is 1) and `EPOCH`.",
           ExtractKernel)
      .Binds(BindExtract);
  registry.Add("EXTRACT(KEYWORD unit, INTERVAL interval) -> BIGINT", "", ExtractIntervalKernel).Binds(BindExtract);
  registry
      .Add("YEAR|QUARTER|MONTH|WEEK|DAYOFYEAR|DAYOFMONTH|DAYOFWEEK|HOUR|MINUTE|SECOND(ANY time) -> BIGINT",
           "Short for `EXTRACT`.")
      .Binds(BindNamedPart);
  registry
      .Add("FLOOR(DATETIME time, KEYWORD unit) -> time", "`FLOOR(time TO unit)`. Weeks begin on Sunday.",
           RoundTimeKernel)
      .Binds(CheckLengthUnit<1>)
      .ConstantsFrom(1);
  registry.Add("CEIL|CEILING(DATETIME time, KEYWORD unit) -> time", "", RoundTimeKernel)
      .Binds(CheckLengthUnit<1>)
      .ConstantsFrom(1);
  registry
      .Add("OVERLAPS(DATETIME a, ANY a_end, DATETIME b, ANY b_end) -> BOOLEAN",
           "`(a, a_end) OVERLAPS (b, b_end)`: whether two periods touch. An end may be an interval.")
      .Binds(BindOverlaps);
}

}  // namespace weir
