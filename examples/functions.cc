// A scalar, a table and an aggregate function. functions.sql.in calls them.
#include <weir/weir.h>

#include <algorithm>

std::string Mask(std::string_view name) { return std::string(name.substr(0, 1)) + "***"; }

std::vector<std::string> Folders(const std::string& page) {
  std::vector<std::string> folders = {"/"};
  if (page != "/") folders.push_back(page);
  return folders;
}

struct Longest {
  std::string text;

  void Add(const std::string& other) {
    if (std::pair(other.size(), other) > std::pair(text.size(), text)) text = other;
  }
  void Merge(const Longest& other) { Add(other.text); }
  [[nodiscard]] std::string Result() const { return text; }
};
WEIR_RECORD(Longest, text);

WEIR_FUNCTIONS(functions) {
  functions.Scalar("mask", Mask);
  functions.Table("folders", Folders);
  functions.Aggregate<Longest>("longest");
}
