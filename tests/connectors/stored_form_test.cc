#include "common/connector/stored_form.h"

#include "tests/support/test_support.h"
#include "weir/v1/connectors/file_sink.pb.h"

namespace weir {
namespace {

TEST(StoredForm, RefusesEveryChangedByteAndEveryShorterText) {
  constexpr StoredForm<v1::StagedFile> kForm = {.what = "the file", .version = 2};
  v1::StagedFile file;
  file.set_name("part");
  const std::string bytes = kForm.Encode(file);
  EXPECT_EQ(Must(kForm.Decode(bytes)).name(), "part");
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    ++changed[at];
    EXPECT_TRUE(absl::IsDataLoss(kForm.Decode(changed).status())) << at;
    EXPECT_TRUE(absl::IsDataLoss(kForm.Decode(bytes.substr(0, at)).status())) << at;
  }
}

}  // namespace
}  // namespace weir
