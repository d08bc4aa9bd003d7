#include "connectors/filesystem/watch/known_files.h"

#include "weir/v1/connectors/file_source.pb.h"

namespace weir {
namespace {

void ToProto(uint64_t number, const KnownFile& file, v1::KnownFile* proto) {
  proto->set_number(number);
  file.place.ToProto(proto->mutable_place());
  if (file.edges) proto->set_edges(*file.edges);
  proto->set_unread(file.unread);
  proto->set_unfinished(file.unfinished);
  proto->set_ends_in_line(file.ends_in_line);
  proto->set_rotated(file.rotated);
  proto->set_vacated(file.vacated);
  if (file.watermark != kMinTime) proto->set_watermark(file.watermark);
}

KnownFile FromProto(const v1::KnownFile& proto) {
  return {.place = FileSplit::FromProto(proto.place()),
          .edges = proto.has_edges() ? std::optional(proto.edges()) : std::nullopt,
          .unread = proto.unread(),
          .unfinished = proto.unfinished(),
          .ends_in_line = proto.ends_in_line(),
          .rotated = proto.rotated(),
          .vacated = proto.vacated(),
          .watermark = proto.has_watermark() ? proto.watermark() : kMinTime};
}

}  // namespace

std::string KnownFiles::Encode() const {
  v1::FilePosition position;
  v1::KnownFiles& known = *position.mutable_known();
  known.set_started(started);
  known.set_next_number(next_number);
  known.set_losses(losses);
  known.set_last_loss(last_loss);
  for (const auto& [number, file] : files) ToProto(number, file, known.add_files());
  return kFilePosition.Encode(position);
}

// Messages that follow each other are parsed as one, and of two entries for a file Decode takes the later.
void KnownFiles::Amend(std::string& encoded, std::span<const uint64_t> numbers) const {
  v1::FilePosition changes;
  for (const uint64_t number : numbers) ToProto(number, files.at(number), changes.mutable_known()->add_files());
  // A StoredForm ends in its checksum.
  encoded.resize(encoded.size() - sizeof(uint64_t));
  changes.AppendToString(&encoded);
  PutFixed<uint64_t>(encoded, HashBytes(encoded));
}

StatusOr<KnownFiles> KnownFiles::Decode(std::string_view bytes) {
  WEIR_ASSIGN_OR_RETURN(const v1::FilePosition position, kFilePosition.Decode(bytes));
  if (!position.has_known()) return PositionOfOtherTable();
  KnownFiles known = {.started = position.known().started(),
                      .next_number = position.known().next_number(),
                      .losses = position.known().losses(),
                      .last_loss = position.known().last_loss()};
  for (const v1::KnownFile& file : position.known().files()) known.files[file.number()] = FromProto(file);
  return known;
}

bool FollowedFile::HoldsTime(OnChange on_change) const {
  if (file.unread) return true;
  if (on_change != OnChange::kAppend) return file.unfinished;
  const bool is_gone = missing && has_left;
  return !file.rotated && (file.unfinished || !is_gone);
}

std::string FollowedFile::IdOf(uint64_t number) { return fmt::format("watched file {}", number); }

Split FollowedFile::ToSplit() const {
  v1::FilePosition position;
  v1::FollowedFile& followed = *position.mutable_followed();
  ToProto(number, file, followed.mutable_file());
  followed.set_edition(edition);
  followed.set_missing(missing);
  followed.set_has_left(has_left);
  followed.set_has_turn(has_turn);
  followed.set_is_open(is_open);
  Split split = file.place.WithPosition(IdOf(number), position);
  split.watermark = file.watermark;
  return split;
}

StatusOr<FollowedFile> FollowedFile::FromSplit(const Split& split) {
  WEIR_ASSIGN_OR_RETURN(const v1::FilePosition position, kFilePosition.Decode(split.position));
  if (!position.has_followed()) return PositionOfOtherTable();
  const v1::FollowedFile& followed = position.followed();
  return FollowedFile{.number = followed.file().number(),
                      .file = FromProto(followed.file()),
                      .edition = followed.edition(),
                      .missing = followed.missing(),
                      .has_left = followed.has_left(),
                      .has_turn = followed.has_turn(),
                      .is_open = followed.is_open()};
}

std::string WatchProgress::Encode() const {
  v1::FilePosition position;
  position.mutable_progress()->set_started(started);
  for (const auto& [path, stamp] : taken) {
    v1::WatchProgress::File& file = *position.mutable_progress()->add_taken();
    file.set_path(path);
    stamp.ToProto(file.mutable_stamp());
  }
  return kFilePosition.Encode(position);
}

StatusOr<WatchProgress> WatchProgress::Decode(std::string_view bytes) {
  WEIR_ASSIGN_OR_RETURN(const v1::FilePosition position, kFilePosition.Decode(bytes));
  if (!position.has_progress()) return PositionOfOtherTable();
  WatchProgress progress = {.started = position.progress().started()};
  for (const v1::WatchProgress::File& file : position.progress().taken())
    progress.taken[file.path()] = FileStamp::FromProto(file.stamp());
  return progress;
}

}  // namespace weir
