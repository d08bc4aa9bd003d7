// Encoders for a format whose records are the same in a file as in a message.
//
// A Writer has `void Write(const Batch&, size_t row, std::string& out)`, and `Status status()`, which is not OK once a
// row could not be written. It may have `bool IsNull(const Batch&, size_t row)`, for rows that give a null message.
#pragma once

#include <utility>

#include "common/format/format.h"

namespace weir {

template <typename Writer>
class LineEncoder final : public Encoder {
 public:
  explicit LineEncoder(Writer writer) : writer_(std::move(writer)) {}

  StatusOr<size_t> Encode(const Batch& batch, Rows rows, size_t max_bytes, std::string& out) override {
    size_t count = 0;
    do {
      writer_.Write(batch, rows[count++], out);
      out += '\n';
    } while (count < rows.size() && out.size() < max_bytes);
    WEIR_RETURN_IF_ERROR(writer_.status());
    return count;
  }

 private:
  Writer writer_;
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
