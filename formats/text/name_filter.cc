#include "formats/text/name_filter.h"

#include "common/base/regex.h"

namespace weir {

NameFilter::NameFilter(const std::string& key, TableOptions& options) : pattern_(options.Text(key)) {
  if (pattern_ && !Regex::Compile(*pattern_).ok()) options.Reject(key, "is not a valid regular expression");
}

bool NameFilter::Accepts(std::string_view name) {
  if (!pattern_) return true;
  if (name != last_name_) {
    last_name_ = name;
    StatusOr<Regex> regex = Regex::Compile("\\A(?:" + *pattern_ + ")\\z");
    last_answer_ = regex.ok() && regex->Find(name).value_or(false);
  }
  return last_answer_;
}

}  // namespace weir
