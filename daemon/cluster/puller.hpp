// Asks one consumer for messages, and knows how many may still come.
#pragma once

#include <deque>

#include "cluster/streams.hpp"

namespace jobmill::cluster {

class Puller {
 public:
  Puller(Bus& bus, const Streams& streams, std::string_view stream, std::string_view consumer,
         Bus::OnMessage handler);

  // Tops up what is asked for to `count`. Gives when to call it again at the latest.
  Instant want(std::size_t count, Instant now);

 private:
  struct Pull {
    std::size_t count;
    Instant expires;
  };

  Bus& bus_;
  const Streams& streams_;
  const std::string subject_;
  const std::string inbox_;
  std::deque<Pull> pulls_;
  std::size_t recent_size_ = 0;  // of a message; it rises at once and falls slowly
};

}  // namespace jobmill::cluster
