#include "cli/tail.hpp"

#include <algorithm>

#include "cli/job_display.hpp"

namespace jobmill::cli {
namespace {

// Nothing if no more is left of it.
std::optional<std::string> without_first_lines(JsonView piece, std::size_t lines) {
  const std::optional<CommandOutput> output = as_command_output(piece["data"]);
  if (!output) return std::nullopt;
  std::string_view rest = output->bytes;
  for (; lines > 0; --lines) rest.remove_prefix(rest.find('\n') + 1);
  if (rest.empty()) return std::nullopt;
  const char* stream = output->stream == Stream::kOut ? "stdout" : "stderr";
  return ObjectText().merge(piece).json("data", ObjectText().bytes(stream, rest).text()).text();
}

}  // namespace

void Tail::add(JsonView piece) {
  const auto output = by_pieces_ ? std::nullopt : as_command_output(piece["data"]);
  const std::size_t line_ends = output ? std::ranges::count(output->bytes, '\n') : 1;
  ends_inside_line_ = output && !output->bytes.ends_with('\n');
  pieces_.push_back({std::string(piece.text()), line_ends});
  line_ends_ += line_ends;
  while (line_ends_ - pieces_.front().line_ends > lines_) {
    line_ends_ -= pieces_.front().line_ends;
    pieces_.pop_front();
  }
}

std::vector<std::string> Tail::take() {
  if (lines_ == 0) return {};
  const std::size_t held = line_ends_ + (ends_inside_line_ ? 1 : 0);
  std::size_t excess = held - std::min(held, lines_);
  std::vector<std::string> kept;
  for (Piece& piece : pieces_) {
    if (excess == 0) {
      kept.push_back(std::move(piece.text));
    } else if (excess > piece.line_ends || by_pieces_) {
      excess -= piece.line_ends;
    } else {
      if (auto rest = without_first_lines(JsonView(piece.text), excess)) kept.push_back(*rest);
      excess = 0;
    }
  }
  return kept;
}

}  // namespace jobmill::cli
