#include "common/format/name_filter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace weir {

NameFilter::NameFilter(const std::string& key, TableOptions& options) {
  const std::optional<std::string> pattern = options.Text(key);
  if (!pattern) return;
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern->data()), pattern->size(),
                            PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) options.Reject(key, "is not a valid regular expression");
}

bool NameFilter::Accepts(std::string_view name) {
  if (!code_) return true;
  if (name != last_name_) {
    last_name_ = name;
    pcre2_match_data* match = pcre2_match_data_create(1, nullptr);
    last_answer_ = pcre2_match(static_cast<pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(name.data()),
                               name.size(), 0, 0, match, nullptr) >= 0;
    pcre2_match_data_free(match);
  }
  return last_answer_;
}

}  // namespace weir
