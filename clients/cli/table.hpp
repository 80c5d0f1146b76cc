// Text in columns. Cells may hold anything: a table escapes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jobmill::cli {

// The numbers are those of the terminal's escape sequences.
enum class Colour { kNone = 0, kBold = 1, kDim = 2, kRed = 31, kGreen, kYellow, kCyan = 36 };

inline constexpr std::size_t kAnyWidth = SIZE_MAX;

// These three take printable text, and count the columns that a terminal gives it.
std::size_t display_width(std::string_view text);
std::string shortened(std::string_view text, std::size_t width);
std::string fitted(std::string_view text, std::size_t width);  // shortened or padded

std::string painted(std::string_view text, Colour colour);  // plain unless wants_colour()

struct Cell {
  Cell(std::string content, Colour shade = Colour::kNone)
      : text(std::move(content)), colour(shade) {}

  std::string text;
  Colour colour;
};

class Table {
 public:
  // A heading that starts with '>' has its column aligned to the right.
  explicit Table(const std::vector<std::string_view>& headings);

  void add(std::vector<Cell> row);

  // The heading, then the rows, cut at `width`. An empty cell shows as "-", except in the last
  // column.
  std::vector<std::string> lines(std::size_t width) const;

  // To stdout, within the width of a terminal.
  void print() const;

 private:
  std::vector<std::vector<Cell>> rows_;
  std::vector<std::size_t> widths_;
  std::vector<bool> to_right_;
};

}  // namespace jobmill::cli
