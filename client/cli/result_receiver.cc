#include "client/cli/result_receiver.h"

#include "common/data/wire.h"

namespace weir {

ResultReceiver::ResultReceiver(OutputFormat format, const ResultShape& shape, Console& console)
    : row_type_(shape.row_type),
      console_(console),
      printer_(MakeResultPrinter(format, shape, console)),
      journal_(ResultJournal::Make(shape.row_type, shape.updating)) {}

Status ResultReceiver::Handle(const v1::ResultEvent& event) {
  if (event.has_attempt_started() && event.attempt_started().attempt() > attempt_) {
    attempt_ = event.attempt_started().attempt();
    sequence_ = 0;
    WEIR_ASSIGN_OR_RETURN(const std::vector<Batch> undo,
                          journal_->OnRestore(event.attempt_started().restored_checkpoint()));
    for (const Batch& changes : undo) WEIR_RETURN_IF_ERROR(printer_->Print(changes));
  } else if (event.has_checkpoint_completed()) {
    journal_->OnCheckpointCompleted(event.checkpoint_completed());
  } else if (event.has_rows() && event.rows().sequence() > sequence_) {
    sequence_ = event.rows().sequence();
    const v1::ResultChunk& chunk = event.rows().chunk();
    WEIR_ASSIGN_OR_RETURN(Batch changes, DecodeBatch(chunk.batch(), row_type_));
    changes = journal_->Admit(std::move(changes), chunk.after_checkpoint());
    if (changes.size > 0) return printer_->Print(changes);
  }
  return OkStatus();
}

Status ResultReceiver::Finish(bool complete) {
  WEIR_RETURN_IF_ERROR(printer_->Finish(complete));
  if (const uint64_t rows = journal_->awaited_rows(); complete && rows > 0) {
    console_.Note(
        fmt::format("warning: {} of the printed rows came before a restart and not again after it, as the query is not "
                    "deterministic",
                    rows));
  }
  return OkStatus();
}

}  // namespace weir
