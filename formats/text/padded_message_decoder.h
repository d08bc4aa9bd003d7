#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/charset.h"
#include "common/format/messages.h"

namespace weir {

// Copies each message once, into padded memory that the batch keeps, and takes back the rows of one that is bad.
class PaddedMessageDecoder : public MessageDecoder {
 public:
  Status Decode(std::string_view message) final;
  uint64_t TakeBadRows() final { return std::exchange(bad_rows_, 0); }
  uint64_t TakeBadFields() final { return std::exchange(bad_fields_, 0); }

 protected:
  // `charset` is that of the messages, or empty if they are taken as they are.
  PaddedMessageDecoder(BatchFiller& out, bool ignore_errors, std::string charset = "");

  // As Decode, but it may leave rows behind after an error. kScanPadding zero bytes follow `message`, and strings may
  // point into it.
  virtual Status DecodePadded(std::string_view message) = 0;

  BatchFiller& out() { return out_; }
  // `fields` are among `count`.
  void CountBadRows(uint64_t count, uint64_t fields) {
    bad_rows_ += count;
    bad_fields_ += fields;
  }

 private:
  Status CopyAndDecode(std::string_view message);
  Status ConvertToUtf8(std::string_view& message);

  BatchFiller& out_;
  bool ignore_errors_;
  uint64_t bad_rows_ = 0;
  uint64_t bad_fields_ = 0;
  // Messages lie end to end in a block, each over the padding of the one before.
  std::shared_ptr<const void> block_;
  char* next_ = nullptr;
  char* end_ = nullptr;
  std::string charset_;
  std::unique_ptr<CharsetConverter> converter_;
  std::string converted_;
};

}  // namespace weir
