// Reads S3's answers, in which no element has attributes below the root or holds one of its own name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir {

// What is inside each <name>, as it is written.
std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view name);

// The text of the first <name>, with its entities replaced. Empty if there is none.
std::string XmlText(std::string_view xml, std::string_view name);

}  // namespace weir
