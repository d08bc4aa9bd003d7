// Encoders for a format whose records are the same in a file as in a message.
//
// A Writer has `void Write(const Batch&, size_t row, std::string& out)`, and `Status status()`, which is not OK once a
// row could not be written, and can be copied. It may have `bool IsNull(const Batch&, size_t row)`, for rows that give
// a null message.
#pragma once

#include <optional>
#include <utility>

#include "common/format/format.h"

namespace weir {

// Writes each row whole or not at all.
template <typename Writer>
class WholeRowWriter {
 public:
  explicit WholeRowWriter(Writer writer) : unused_(writer), writer_(std::move(writer)) {}

  // If false, nothing is appended, and it can go on.
  bool Write(const Batch& batch, size_t row, std::string& out) {
    const size_t start = out.size();
    writer_->Write(batch, row, out);
    if (writer_->status().ok()) [[likely]]
      return true;
    out.resize(start);
    refusal_ = writer_->status();
    writer_.emplace(unused_);
    return false;
  }
  // As Encoder::Encode gives it, once so many rows are written.
  StatusOr<size_t> OutcomeOf(size_t count) const { return count > 0 ? StatusOr<size_t>(count) : refusal_; }

 private:
  const Writer unused_;
  std::optional<Writer> writer_;
  Status refusal_;
};

template <typename Writer>
class LineEncoder final : public Encoder {
 public:
  explicit LineEncoder(Writer writer) : writer_(std::move(writer)) {}

  StatusOr<size_t> Encode(const Batch& batch, Rows rows, size_t max_bytes, std::string& out) override {
    size_t count = 0;
    while (writer_.Write(batch, rows[count], out)) {
      out += '\n';
      if (++count == rows.size() || out.size() >= max_bytes) break;
    }
    return writer_.OutcomeOf(count);
  }

 private:
  WholeRowWriter<Writer> writer_;
};

template <typename Writer>
class RowMessageEncoder final : public MessageEncoder {
 public:
  explicit RowMessageEncoder(Writer writer) : writer_(std::move(writer)) {}

  Status Encode(const Batch& batch, Rows rows, EncodedMessages& out) override {
    for (const uint32_t row : rows) {
      writer_.Write(batch, row, out.bytes());
      if constexpr (requires { writer_.IsNull(batch, row); }) {
        out.EndMessage(writer_.IsNull(batch, row));
      } else {
        out.EndMessage();
      }
    }
    return writer_.status();
  }

 private:
  Writer writer_;
};

}  // namespace weir
