#include "cli/progress_line.hpp"

#include "base/units.hpp"
#include "cli/formats.hpp"
#include "cli/output.hpp"

namespace jobmill::cli {

void ProgressLine::show(const Counts& counts) const {
  constexpr std::size_t kBarWidth = 24;
  const auto done = static_cast<double>(counts.done);
  const double rate = (done - static_cast<double>(done_before_)) / to_seconds(elapsed());
  std::string text = std::to_string(counts.done) + " done";
  if (rate > 0) text += "  " + format_amount(rate) + "/s";
  if (counts.failed > 0) text += "  " + std::to_string(counts.failed) + " failed";
  if (counts.fraction) text = format_bar(*counts.fraction, kBarWidth) + "  " + text;
  if (counts.fraction > 0 && rate > 0) {
    const double seconds = (done / *counts.fraction - done) / rate;
    const Duration left = from_seconds(std::min(seconds, to_seconds(kLongestDuration)));
    text += "  " + format_duration(std::chrono::ceil<std::chrono::seconds>(left)) + " left";
  }
  show_status(text);
}

}  // namespace jobmill::cli
