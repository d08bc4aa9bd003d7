#include "formats/text/padded_message_decoder.h"

#include <algorithm>

#include "common/base/scan.h"

namespace weir {
namespace {

// Small enough that malloc reuses it, and that a batch of a few rows keeps little alive.
constexpr size_t kMessageBlockBytes = 64 << 10;

}  // namespace

PaddedMessageDecoder::PaddedMessageDecoder(BatchFiller& out, bool ignore_errors, std::string charset)
    : out_(out), ignore_errors_(ignore_errors), charset_(std::move(charset)) {}

Status PaddedMessageDecoder::Decode(std::string_view message) {
  const size_t size = out_.size();
  const uint64_t bad_rows = bad_rows_;
  const uint64_t bad_fields = bad_fields_;
  Status status = CopyAndDecode(message);
  if (status.ok()) [[likely]]
    return status;
  out_.Truncate(size);
  bad_rows_ = bad_rows;
  bad_fields_ = bad_fields;
  if (!ignore_errors_ || !absl::IsInvalidArgument(status)) return status;
  ++bad_rows_;
  return OkStatus();
}

Status PaddedMessageDecoder::CopyAndDecode(std::string_view message) {
  if (!charset_.empty()) WEIR_RETURN_IF_ERROR(ConvertToUtf8(message));
  if (message.size() + kScanPadding > static_cast<size_t>(end_ - next_)) [[unlikely]] {
    const size_t size = std::max(kMessageBlockBytes, message.size() + kScanPadding);
    std::shared_ptr<char[]> block = std::make_unique_for_overwrite<char[]>(size);
    next_ = block.get();
    end_ = next_ + size;
    block_ = std::move(block);
  }
  const std::string_view copy(next_, message.size());
  next_ = std::ranges::copy(message, next_).out;
  std::fill_n(next_, kScanPadding, '\0');
  out_.Retain(block_);
  return DecodePadded(copy);
}

Status PaddedMessageDecoder::ConvertToUtf8(std::string_view& message) {
  if (!converter_) {
    WEIR_ASSIGN_OR_RETURN(converter_, CharsetConverter::Make(charset_));
  }
  converted_.clear();
  if (!converter_->ConvertAll(message, converted_).empty())
    return InvalidArgument("the message is not {} text\nname its character set in the format's options", charset_);
  message = converted_;
  return OkStatus();
}

}  // namespace weir
