// A stream socket with a buffer each way, for a client's connection.
#pragma once

#include <optional>

#include "base/byte_buffer.hpp"
#include "base/descriptor.hpp"
#include "io/loop.hpp"

namespace jobmill::io {

class Channel {
 public:
  enum class Read { kData, kNothing, kEnd };

  Channel(Loop& loop, Descriptor socket, std::function<void(Watch::Event)> handler);

  // Adds what one read gives to `input`.
  Read read(std::size_t most);

  // Sends what the socket takes of `output`, and gives the bytes sent.
  // Once the peer has gone, output is dropped.
  std::size_t write();

  void await(Watch::Event event) { watch_->await(event); }
  int descriptor() const { return socket_.get(); }
  void shrink();
  void close();

  ByteBuffer input;
  ByteBuffer output;

 private:
  Loop& loop_;
  Descriptor socket_;
  std::optional<Watch> watch_;
  std::size_t read_size_;
};

}  // namespace jobmill::io
