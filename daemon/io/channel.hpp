// A stream socket with a buffer each way, for a client's connection or a runner's link.
#pragma once

#include <optional>

#include "base/byte_buffer.hpp"
#include "base/descriptor.hpp"
#include "io/loop.hpp"

namespace jobmill::io {

// Lets the socket hold as much unsent data as the system allows, so large jobs take fewer turns.
void widen(int socket);

class Channel {
 public:
  enum class Read { kData, kNothing, kEnd };

  Channel(Loop& loop, Descriptor socket, std::function<void(Watch::Event)> handler);

  // Adds what one read gives to `input`.
  Read read();

  // Sends what the socket takes of `output`, and waits to be writable if some is left. Gives the
  // bytes sent. Once the peer has gone, output is dropped.
  std::size_t write();

  void await(Watch::Event event) { watch_->await(event); }
  int descriptor() const { return socket_.get(); }
  void shrink();
  void close();

  // By all channels together; it stands still while the daemon is idle.
  static std::uint64_t reads() { return reads_; }

  ByteBuffer input;
  ByteBuffer output;

 private:
  static inline std::uint64_t reads_ = 0;

  Descriptor socket_;
  std::optional<Watch> watch_;
  std::size_t read_size_;
};

}  // namespace jobmill::io
