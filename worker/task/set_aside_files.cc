#include "worker/task/set_aside_files.h"

#include "common/connector/connector.h"

namespace weir {

StatusOr<std::unique_ptr<SetAsideFiles>> SetAsideFiles::Open(const OperatorContext& context) {
  auto files = std::make_unique<SetAsideFiles>();
  files->tag_ = TagOf(context.spec);
  WEIR_ASSIGN_OR_RETURN(files->sink_, MakeSinkOfLines(context.spec.set_aside_path()));
  WriteRequest request = context.ForSink();
  request.handed_back = {};
  WEIR_ASSIGN_OR_RETURN(files->writer_, files->sink_->OpenWriter(request));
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
