// The Format that a change log's envelope makes.
#pragma once

#include <memory>
#include <span>

#include "formats/changelog/change_envelope.h"
#include "formats/json/json_format.h"

namespace weir::changelog {

struct ChangelogSpec {
  MakeJsonEnvelope make_envelope;
  // It must outlive the format.
  std::span<const EventMetadata> metadata;
  // As in Flink, an update is written as a delete and an insert.
  JsonWrapping insertion;
  JsonWrapping deletion;
  // Why it cannot be written, if so.
  Status writable = {};
};

// Reads the options of 'json'.
std::shared_ptr<const Format> MakeChangelogFormat(const FormatSpec& spec, TableOptions& options, ChangelogSpec log);

}  // namespace weir::changelog
