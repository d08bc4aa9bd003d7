#include "worker/task/set_aside_files.h"

#include "common/connector/connector.h"

namespace weir {
namespace {

// A sink has items of its own, which begin with a version.
constexpr std::string_view kTagBesideSink = "set aside:";

}  // namespace

StatusOr<std::unique_ptr<SetAsideFiles>> SetAsideFiles::Open(OperatorContext& context) {
  auto files = std::make_unique<SetAsideFiles>();
  if (context.spec.has_sink()) files->tag_ = kTagBesideSink;
  std::vector<std::string> restored;
  for (std::string& item : std::exchange(context.restored_items, {})) {
    if (item.starts_with(files->tag_)) {
      restored.push_back(item.substr(files->tag_.size()));
    } else {
      context.restored_items.push_back(std::move(item));
    }
  }
  WEIR_ASSIGN_OR_RETURN(files->sink_, MakeSinkOfLines(context.spec.set_aside_path()));
  WriteRequest request = context.ForSink();
  request.restored = restored;
  request.checkpoint_dir = context.checkpoint_dir;
  WEIR_ASSIGN_OR_RETURN(files->writer_, files->sink_->Open(request));
  return files;
}

Status SetAsideFiles::Write(const std::vector<std::string>& lines) {
  if (lines.empty()) return OkStatus();
  const MutableColumnPtr column = Column::Make(Type::String());
  for (const std::string& line : lines) column->Append(std::string_view(line));
  return writer_->Write({.size = lines.size(), .columns = {column}});
}

StatusOr<std::vector<std::string>> SetAsideFiles::Prepare(uint64_t checkpoint, bool closing) {
  WEIR_ASSIGN_OR_RETURN(std::vector<std::string> items, writer_->Prepare(checkpoint, closing));
  for (std::string& item : items) item.insert(0, tag_);
  return items;
}

}  // namespace weir
