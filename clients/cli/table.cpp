#include "cli/table.hpp"

#include <clocale>
#include <cwchar>
#include <jobmill/bytes.hpp>

#include "base/text.hpp"
#include "cli/output.hpp"

namespace jobmill::cli {
namespace {

constexpr std::size_t kColumnGap = 2;

std::string_view take_character(std::string_view& text) {
  const auto character = text.substr(0, std::max<std::size_t>(1, utf8_character_length(text)));
  text.remove_prefix(character.size());
  return character;
}

std::size_t character_width(std::string_view character) {
  if (character.size() == 1) return 1;
  static const bool kHasWidths = std::setlocale(LC_CTYPE, "C.UTF-8") != nullptr;
  wchar_t wide = 0;
  std::mbstate_t state{};
  if (kHasWidths) std::mbrtowc(&wide, character.data(), character.size(), &state);
  const int width = wide == 0 ? 1 : ::wcwidth(wide);
  return width < 0 ? 1 : width;
}

}  // namespace

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += character_width(take_character(text));
  return width;
}

std::string shortened(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) return std::string(text);
  if (width == 0) return "";
  std::string kept;
  for (std::size_t used = 0;;) {
    const std::string_view character = take_character(text);
    used += character_width(character);
    if (used >= width) return kept + "…";
    kept += character;
  }
}

std::string fitted(std::string_view text, std::size_t width) {
  const std::string kept = shortened(text, width);
  return kept + std::string(width - display_width(kept), ' ');
}

std::string painted(std::string_view text, Colour colour) {
  if (colour == Colour::kNone || !wants_colour()) return std::string(text);
  return "\x1b[" + std::to_string(static_cast<int>(colour)) + 'm' + std::string(text) + "\x1b[0m";
}

Table::Table(const std::vector<std::string_view>& headings) : widths_(headings.size()) {
  std::vector<Cell> row;
  for (const std::string_view heading : headings) {
    to_right_.push_back(heading.starts_with('>'));
    row.emplace_back(std::string(heading.substr(to_right_.back() ? 1 : 0)), Colour::kBold);
  }
  add(std::move(row));
}

void Table::add(std::vector<Cell> row) {
  for (std::size_t column = 0; column < row.size(); ++column) {
    std::string& text = row[column].text;
    text = text.empty() && column + 1 < row.size() ? "-" : printable(text);
    widths_.at(column) = std::max(widths_.at(column), display_width(text));
  }
  rows_.push_back(std::move(row));
}

std::vector<std::string> Table::lines(std::size_t width) const {
  std::vector<std::string> lines;
  for (const auto& row : rows_) {
    std::string& line = lines.emplace_back();
    std::size_t used = 0;
    std::size_t column_start = 0;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const Cell& cell = row[column];
      const std::size_t spare = widths_[column] - display_width(cell.text);
      const std::size_t start = column_start + (to_right_[column] ? spare : 0);
      if (start >= width || cell.text.empty()) break;
      const std::string text = shortened(cell.text, width - start);
      line += std::string(start - used, ' ') + painted(text, cell.colour);
      used = start + display_width(text);
      column_start += widths_[column] + kColumnGap;
    }
  }
  return lines;
}

void Table::print() const {
  const bool limited = is_terminal(Stream::kOut);
  for (const auto& line : lines(limited ? terminal_size(Stream::kOut).columns : kAnyWidth)) {
    print_line(line);
  }
}

}  // namespace jobmill::cli
