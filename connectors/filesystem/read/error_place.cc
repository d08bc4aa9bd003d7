#include "connectors/filesystem/read/error_place.h"

#include <algorithm>
#include <string>

#include "common/base/utf8.h"

namespace weir {
namespace {

constexpr size_t kShownBefore = 80;
constexpr size_t kShownAfter = 60;

// Without anything that could disturb a terminal.
std::string Printable(std::string_view bytes) {
  std::string text = RepairUtf8(bytes);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

struct TextPlace {
  uint64_t line = 1;
  uint64_t column = 1;
  // The line's text on both sides, or some of it.
  std::string before;
  std::string after;
};

TextPlace FindPlace(ByteStream& stream, uint64_t offset) {
  TextPlace place;
  std::string block(64 << 10, '\0');
  char previous = 0;
  // A stream that fails does so at or after the place.
  while (const size_t size = stream.Read(block).value_or(0)) {
    for (const char c : std::string_view(block).substr(0, size)) {
      const bool breaks_line = c == '\n' || c == '\r';
      if (offset == 0) {
        if (breaks_line ||
            (place.after.size() >= kShownAfter && (StartsCharacter(c) || place.after.size() > 2 * kShownAfter)))
          return place;
        place.after += c;
        continue;
      }
      --offset;
      if (breaks_line) {
        place.line += c == '\n' && previous == '\r' ? 0 : 1;
        place.column = 1;
        place.before.clear();
      } else {
        place.column += StartsCharacter(c) ? 1 : 0;
        place.before += c;
        if (place.before.size() > block.size()) place.before.erase(0, block.size() / 2);
      }
      previous = c;
    }
  }
  return place;
}

}  // namespace

Status PlaceError(const Status& error, std::string_view path, ByteStream& stream, uint64_t offset) {
  TextPlace place = FindPlace(stream, offset);
  if (place.before.size() > kShownBefore) {
    const auto cut = std::find_if(place.before.end() - kShownBefore, place.before.end(), StartsCharacter);
    place.before.replace(place.before.begin(), cut, "...");
  }
  const std::string before = Printable(place.before);
  const std::string number = std::to_string(place.line);
  const std::string_view message = Message(error);
  const size_t cure = message.rfind('\n');
  return InvalidArgument("{}:{}:{}: {}\n  {} | {}{}\n  {:{}} | {}^\nhint: {}", path, place.line, place.column,
                         message.substr(0, cure), number, before, Printable(place.after), "", number.size(),
                         std::string(std::ranges::count_if(before, StartsCharacter), ' '), message.substr(cure + 1));
}

uint64_t LineAt(ByteStream& stream, uint64_t offset) { return FindPlace(stream, offset).line; }

Status PlaceBinaryError(const Status& error, std::string_view path, uint64_t offset) {
  const std::string_view message = Message(error);
  const size_t cure = message.rfind('\n');
  return InvalidArgument("{}: from byte {}: {}\nhint: {}", path, offset, message.substr(0, cure),
                         message.substr(cure + 1));
}

}  // namespace weir
