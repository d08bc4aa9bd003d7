#include "weir/detail/graph.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "weir/detail/stream_base.h"

namespace weir::inline sdk {
namespace detail {
namespace {

using Role = abi::Node::Role;

std::string LastPart(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  return std::string(path.substr(path.rfind('/') + 1));
}

// A table's name is a part of the uids of the steps that read it, so it says what the table is and not where.
std::string NameFor(const Options& options) {
  for (const char* key : {"topic", "table-name", "path", "print-identifier", "connector"}) {
    const auto found = options.find(key);
    if (found != options.end() && !LastPart(found->second).empty()) return LastPart(found->second);
  }
  return "table";
}

std::string Hexadecimal(const std::vector<std::string>& texts) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string words;
  for (const std::string& text : texts) {
    for (const unsigned char byte : text) (words += kDigits[byte >> 4]) += kDigits[byte & 15];
    words += ' ';
  }
  return words;
}

std::string SchemaOf(const TableDraft& table) {
  std::string lines;
  const auto add = [&](const std::string& line) { lines += (lines.empty() ? " (\n  " : ",\n  ") + line; };
  for (const abi::Type& field : table.row.fields) add(SqlName(field.name) + " " + SqlType(field));
  if (!table.time_column.empty()) {
    const std::string column = SqlName(table.time_column);
    add("WATERMARK FOR " + column + " AS CAST(" + column + " AS TIMESTAMP(3)) - " +
        SqlInterval(table.lateness + Duration(1)));
  }
  std::string key;
  for (const std::string& column : table.primary_key) key += (key.empty() ? "" : ", ") + SqlName(column);
  if (!key.empty()) add("PRIMARY KEY (" + key + ") NOT ENFORCED");
  return lines.empty() ? lines : lines + "\n)";
}

// `reader` is the step that reads it.
std::string Declaration(const TableDraft& table, const std::string& library_id, size_t reader) {
  Options options = table.options;
  if (!table.time_column.empty()) options.emplace("scan.watermark.emit.strategy", "on-event");
  if (table.list_splits)
    options.insert(
        {{"library", library_id}, {"node", std::to_string(reader)}, {"splits", Hexadecimal(table.list_splits())}});
  std::string text = "CREATE TEMPORARY TABLE " + SqlName(table.name) + SchemaOf(table) + " WITH (";
  for (const auto& [key, value] : options)
    text += (key == options.begin()->first ? "\n  " : ",\n  ") + SqlText(key) + " = " + SqlText(value);
  return text + "\n)" + (table.filled_from.empty() ? "" : " AS SELECT * FROM " + SqlName(table.filled_from));
}

abi::Node& OperatorOf(Step& step, const char* call) {
  if (step.node.role != Role::kOperator)
    Fail(step.node.place + ": " + call + " applies to C++ operators, not to connectors, tables or Union");
  return step.node;
}

}  // namespace

uint32_t Graph::Add(Role role, std::string text, Place place) {
  abi::Node& node = steps_.emplace_back().node;
  node.role = role;
  node.text = std::move(text);
  node.place = LastPart(place.file_name()) + ":" + std::to_string(place.line());
  return steps_.size() - 1;
}

std::string Graph::UniqueName(const std::string& wanted) {
  const int count = ++names_[wanted];
  return count == 1 ? wanted : wanted + " " + std::to_string(count);
}

uint32_t Graph::AddSource(abi::Type row, Options options, Place place) {
  auto table =
      std::make_shared<TableDraft>(TableDraft{UniqueName(NameFor(options)), std::move(row), std::move(options)});
  step(Add(Role::kSql, "", place)).table = table;
  const uint32_t reader = Add(Role::kFromTable, "", place);
  step(reader).table = std::move(table);
  return reader;
}

uint32_t Graph::AddSink(std::string view, Options options, std::vector<std::string> primary_key, Place place) {
  const uint32_t number = Add(Role::kSql, "", place);
  step(number).table = std::make_shared<TableDraft>(TableDraft{.name = UniqueName(NameFor(options)),
                                                               .options = std::move(options),
                                                               .primary_key = std::move(primary_key),
                                                               .filled_from = std::move(view)});
  return number;
}

std::string Graph::AddView(abi::Node::Input stream, std::string time_column, std::string processing_time_column,
                           Place place) {
  abi::Node& node = step(Add(Role::kToTable, UniqueName("$stream"), place)).node;
  node.inputs = {stream};
  node.time_column = std::move(time_column);
  node.processing_time_column = std::move(processing_time_column);
  return node.text;
}

uint32_t Graph::AddSideOutput(uint32_t number, const std::string& name, const abi::Type& type,
                              const std::string& type_tag) {
  Step& maker = step(number);
  if (maker.node.role != Role::kOperator || maker.node.extends_input || maker.node.passes_changes)
    Fail(maker.node.place + ": this step has no side outputs; call Side on the stream that Process or a window gives");
  const auto known = std::ranges::find_if(maker.side_outputs, [&](const auto& side) { return side.first == name; });
  if (known != maker.side_outputs.end()) {
    if (*known->second != type_tag) Fail("two side outputs of different types are named '" + name + "'");
    return known - maker.side_outputs.begin() + 1;
  }
  maker.side_outputs.emplace_back(name, &type_tag);
  maker.node.outputs.push_back(type);
  return maker.side_outputs.size();
}

void Graph::AddFunction(abi::Signature signature, std::function<std::unique_ptr<abi::Function>()> make) {
  if (signature.role == abi::Signature::Role::kTable && signature.result.kind != abi::Kind::kArray)
    Fail("the table function '" + signature.name + "' must return a std::vector of its rows");
  if (std::ranges::count(signatures_, signature.name, &abi::Signature::name) > 0)
    Fail("two functions are named '" + signature.name + "'");
  signatures_.push_back(std::move(signature));
  function_factories_.push_back(std::move(make));
}

std::vector<abi::Node> Graph::Describe(const std::string& library_id) const {
  std::vector<abi::Node> nodes;
  for (const Step& step : steps_) {
    abi::Node& node = nodes.emplace_back(step.node);
    if (!step.table) continue;
    node.text = node.role == Role::kSql ? Declaration(*step.table, library_id, nodes.size())
                                        : "SELECT * FROM " + SqlName(step.table->name);
  }
  return nodes;
}

constexpr const char* kDiffers =
    "the job's code has built other steps here than on the client; WEIR_JOB must depend on nothing but its arguments";

std::unique_ptr<abi::Operator> Graph::MakeOperator(uint32_t node, abi::Host& host) const {
  if (node >= steps_.size() || !steps_[node].make_operator) Fail(kDiffers);
  const Step& step = steps_[node];
  if (host.setting().inputs.size() != step.node.inputs.size() ||
      host.setting().outputs.size() != step.node.outputs.size())
    Fail(kDiffers);
  return step.make_operator(host, step);
}

std::unique_ptr<abi::Reader> Graph::MakeReader(uint32_t node, std::string_view position) const {
  if (node >= steps_.size() || !steps_[node].make_reader) Fail(kDiffers);
  return steps_[node].make_reader(position);
}

std::unique_ptr<abi::Function> Graph::MakeFunction(uint32_t index) const { return function_factories_.at(index)(); }

std::string SqlInterval(Duration duration) {
  const long long millis = std::abs(duration.count());
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), "INTERVAL '%s%lld %02lld:%02lld:%02lld.%03lld' DAY(6) TO SECOND(3)",
                duration < Duration() ? "-" : "", millis / 86'400'000, millis / 3'600'000 % 24, millis / 60'000 % 60,
                millis / 1000 % 60, millis % 1000);
  return text.data();
}

Tap AddOperator(std::string name, const std::vector<Tap>& inputs, std::optional<abi::Type> output, Place place) {
  Graph* graph = inputs[0].graph;
  const Tap tap{graph, {graph->Add(Role::kOperator, "", place)}};
  abi::Node& node = tap.step().node;
  node.name = std::move(name);
  for (const Tap& input : inputs) node.inputs.push_back(input.input);
  if (output) node.outputs.push_back(*std::move(output));
  return tap;
}

void SetName(Step& step, std::string name) {
  (step.table ? step.table->name : OperatorOf(step, "Name").name) = std::move(name);
}

void SetUid(Step& step, std::string uid) {
  (step.table ? step.table->name : OperatorOf(step, "Uid").uid) = std::move(uid);
}

void SetParallelism(Step& step, uint32_t subtasks) {
  if (subtasks == 0) Fail(step.node.place + ": Parallelism must be at least 1");
  OperatorOf(step, "Parallelism").parallelism = subtasks;
}

}  // namespace detail
}  // namespace weir::inline sdk
