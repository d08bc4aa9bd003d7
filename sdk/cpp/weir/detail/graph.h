// What a job's entry point builds, and the engine then asks about.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "weir/abi.h"
#include "weir/types.h"

namespace weir::inline sdk {

// A table's options, as in the WITH of CREATE TABLE.
using Options = std::map<std::string, std::string>;

namespace detail {

// Where the user's code has called.
using Place = std::source_location;

struct Step;
using OperatorFactory = std::function<std::unique_ptr<abi::Operator>(abi::Host&, const Step&)>;

// A table that the SDK declares. It can change until the job is described.
struct TableDraft {
  std::string name;
  // A ROW, or dynamic.
  abi::Type row;
  Options options;
  std::vector<std::string> primary_key;
  std::string time_column;
  Duration lateness{};
  // For a sink, the view that it is filled from.
  std::string filled_from;
  // For a user's source. Each split is its first position.
  std::function<std::vector<std::string>()> list_splits;
};

struct Step {
  abi::Node node;
  OperatorFactory make_operator;
  std::function<std::unique_ptr<abi::Reader>(std::string_view position)> make_reader;
  // Shared by the step that declares it and the one that reads it.
  std::shared_ptr<TableDraft> table;
  // The name and the TypeTag of each output after the first.
  std::vector<std::pair<std::string, const std::string*>> side_outputs;
};

class Graph final : public abi::Module {
 public:
  // Gives the step's number.
  uint32_t Add(abi::Node::Role role, std::string text, Place place);
  Step& step(uint32_t number) { return steps_[number]; }
  [[nodiscard]] const std::deque<Step>& steps() const { return steps_; }

  // `wanted`, with a number after it if another has it.
  std::string UniqueName(const std::string& wanted);
  // Gives the number of the step that reads it.
  uint32_t AddSource(abi::Type row, Options options, Place place);
  // Gives the number of the step that declares it.
  uint32_t AddSink(std::string view, Options options, std::vector<std::string> primary_key, Place place);
  // Gives its name.
  std::string AddView(abi::Node::Input stream, std::string time_column, std::string processing_time_column,
                      Place place);
  // Gives the output's number.
  uint32_t AddSideOutput(uint32_t number, const std::string& name, const abi::Type& type, const std::string& type_tag);
  void AddFunction(abi::Signature signature, std::function<std::unique_ptr<abi::Function>()> make);

  [[nodiscard]] std::vector<abi::Node> Describe(const std::string& library_id) const override;
  [[nodiscard]] std::span<const abi::Signature> functions() const override { return signatures_; }
  std::unique_ptr<abi::Operator> MakeOperator(uint32_t node, abi::Host& host) const override;
  [[nodiscard]] std::unique_ptr<abi::Reader> MakeReader(uint32_t node, std::string_view position) const override;
  [[nodiscard]] std::unique_ptr<abi::Function> MakeFunction(uint32_t index) const override;

 private:
  std::deque<Step> steps_;
  std::map<std::string, int> names_;
  std::vector<abi::Signature> signatures_;
  std::vector<std::function<std::unique_ptr<abi::Function>()>> function_factories_;
};

// An INTERVAL literal.
std::string SqlInterval(Duration duration);

}  // namespace detail
}  // namespace weir::inline sdk
