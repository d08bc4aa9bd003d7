#include "weir/job.h"

#include <charconv>

namespace weir::inline sdk {
namespace {

template <typename Number>
std::optional<Number> ParseNumber(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

[[noreturn]] void RefuseValue(const std::string& name, const std::string& wanted, const std::string& value) {
  detail::Fail("--" + name + " takes " + wanted + ", not '" + value + "'");
}

}  // namespace

abi::Module* Job::Build(const std::vector<std::string>& arguments, void (*define)(Job&)) {
  Job job(arguments);
  define(job);
  job.RefuseUnusedArguments();
  return job.graph_.release();
}

abi::Module* Job::Build(const std::vector<std::string>& arguments, void (*define)(const Functions&)) {
  Job job(arguments);
  define(job.functions());
  return job.graph_.release();
}

std::optional<std::string> Job::Find(const std::string& name, bool is_switch) {
  const std::string flag = "--" + name;
  asked_.insert(flag);
  std::optional<std::string> value;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i] != flag && !arguments_[i].starts_with(flag + "=")) continue;
    used_.insert(i);
    const bool value_follows = i + 1 < arguments_.size() && !arguments_[i + 1].starts_with("--");
    if (arguments_[i] != flag) {
      value = arguments_[i].substr(flag.size() + 1);
    } else if (value_follows) {
      used_.insert(++i);
      value = arguments_[i];
    } else {
      if (!is_switch) detail::Fail(flag + " needs a value");
      value = "true";
    }
  }
  return value;
}

std::string Job::Argument(const std::string& name, const std::string& otherwise) {
  return Find(name).value_or(otherwise);
}

std::optional<bool> Job::Switch(const std::string& name) {
  const std::optional<std::string> text = Find(name, /*is_switch=*/true);
  if (text && text != "true" && text != "false") RefuseValue(name, "true or false", *text);
  return text ? std::optional(text == "true") : std::nullopt;
}

std::optional<int64_t> Job::Integer(const std::string& name, int64_t least, int64_t most) {
  const std::optional<std::string> text = Find(name);
  if (!text) return std::nullopt;
  const std::optional<int64_t> number = ParseNumber<int64_t>(*text);
  if (!number) RefuseValue(name, "a whole number", *text);
  if (*number < least || *number > most)
    RefuseValue(name, "a number from " + std::to_string(least) + " to " + std::to_string(most), *text);
  return number;
}

std::optional<double> Job::Real(const std::string& name) {
  const std::optional<std::string> text = Find(name);
  if (text && !ParseNumber<double>(*text)) RefuseValue(name, "a number", *text);
  return text ? ParseNumber<double>(*text) : std::nullopt;
}

const std::vector<std::string>& Job::arguments() {
  for (size_t i = 0; i < arguments_.size(); ++i) used_.insert(i);
  return arguments_;
}

void Job::RefuseUnusedArguments() const {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (used_.contains(i)) continue;
    std::string message = "the job has no argument '" + arguments_[i] + "'; it takes" + (asked_.empty() ? " none" : "");
    for (const std::string& flag : asked_) message += (flag == *asked_.begin() ? " " : ", ") + flag;
    detail::Fail(message);
  }
}

void Job::Set(const std::string& key, const std::string& value, Place place) {
  Sql("SET " + detail::SqlText(key) + " = " + detail::SqlText(value), place);
}

void Job::Sql(std::string statements, Place place) { graph_->Add(abi::Node::Role::kSql, std::move(statements), place); }

Table Job::Query(const std::string& query, Place place) {
  const std::string name = graph_->UniqueName("$table");
  Sql("CREATE TEMPORARY VIEW " + detail::SqlName(name) + " AS " + query, place);
  return From(name);
}

}  // namespace weir::inline sdk
