#include "io/channel.hpp"

#include <sys/socket.h>

#include "base/units.hpp"

namespace jobmill::io {
namespace {

// Reads start small, so that a thousand quiet connections cost little.
constexpr std::size_t kFirstRead = 4 * kKiB;
constexpr std::size_t kLargestRead = 256 * kKiB;

}  // namespace

Channel::Channel(Loop& loop, Descriptor socket, std::function<void(Watch::Event)> handler)
    : loop_(loop),
      socket_(std::move(socket)),
      watch_(std::in_place, loop, socket_.get(), std::move(handler)),
      read_size_(kFirstRead) {
  widen(socket_.get());
}

Channel::Read Channel::read(std::size_t most) {
  loop_.note_traffic();
  const std::size_t size = std::min(read_size_, most);
  const ssize_t count = ::recv(socket_.get(), input.prepare(size), size, MSG_DONTWAIT);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return Read::kNothing;
  if (count <= 0) return Read::kEnd;
  input.commit(count);
  if (static_cast<std::size_t>(count) == read_size_) {
    read_size_ = std::min(4 * read_size_, kLargestRead);
  }
  return Read::kData;
}

std::size_t Channel::write() {
  if (output.empty()) return 0;
  ssize_t count = ::send(socket_.get(), output.data(), output.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0) {
    count = errno == EAGAIN || errno == EINTR ? 0 : static_cast<ssize_t>(output.size());
  }
  output.consume(count);
  return count;
}

void Channel::close() {
  watch_.reset();
  socket_.reset();
}

void Channel::shrink() {
  input.shrink();
  output.shrink();
  if (input.empty()) read_size_ = kFirstRead;
}

}  // namespace jobmill::io
