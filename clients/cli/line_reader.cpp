#include "cli/line_reader.hpp"

#include <poll.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobmill::cli {

bool read_more(int descriptor, ByteBuffer& buffer) {
  constexpr std::size_t kBlock = 256 * kKiB;
  while (true) {
    const ssize_t count = ::read(descriptor, buffer.prepare(kBlock), kBlock);
    if (count >= 0) {
      buffer.commit(count);
      return count > 0;
    }
    if (errno != EAGAIN && errno != EINTR) throw_errno("cannot read the input");
    pollfd source{descriptor, POLLIN, 0};
    ::poll(&source, 1, -1);
  }
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  const bool has_wide_mark = text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
  if (has_wide_mark && text.contains('\0')) {
    throw Error("the input is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'");
  }
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

LineReader::LineReader(int descriptor, char separator)
    : descriptor_(descriptor), separator_(separator) {
  struct stat status{};
  if (::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) file_bytes_ = status.st_size;
}

void LineReader::fill() {
  const std::size_t before = buffer_.size();
  ended_ = !read_more(descriptor_, buffer_);
  bytes_read_ += buffer_.size() - before;
}

std::optional<Line> LineReader::next() {
  while (!finished()) {
    const std::string_view held = buffer_.view();
    const std::size_t end = held.find(separator_, searched_);
    if (end == std::string_view::npos && !ended_) {
      if (skipping_.empty() && held.size() > kMaxLineBytes) skipping_ = fault_in(held);
      if (!skipping_.empty()) buffer_.clear();
      searched_ = buffer_.size();
      break;
    }
    searched_ = 0;
    ++number_;
    buffer_.consume(end == std::string_view::npos ? held.size() : end + 1);
    if (!skipping_.empty()) return Line{number_, "", std::exchange(skipping_, "")};
    const std::string_view text = cleaned(held.substr(0, end));
    if (!text.empty()) return Line{number_, text, fault_in(text)};
  }
  return std::nullopt;
}

std::string_view LineReader::cleaned(std::string_view text) const {
  if (separator_ != '\n') return text;
  text = without_byte_order_mark(text);
  while (text.ends_with('\r')) text.remove_suffix(1);
  return trimmed(text).empty() ? "" : text;
}

std::string LineReader::fault_in(std::string_view text) const {
  if (separator_ == '\n' && text.contains('\r')) {
    return "it holds a CR, as a file does if " + std::string(kLinesEndWithCr);
  }
  return text.size() > kMaxLineBytes ? "longer than " + format_size(kMaxLineBytes) : "";
}

std::optional<double> LineReader::fraction() const {
  const std::size_t whole = ended_ ? bytes_read_ : file_bytes_;
  if (whole == 0 || bytes_read_ > whole) return std::nullopt;
  return static_cast<double>(bytes_read_ - buffer_.size()) / static_cast<double>(whole);
}

}  // namespace jobmill::cli
