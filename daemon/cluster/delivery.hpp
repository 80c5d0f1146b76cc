// What JetStream says about a delivery, in the subject to which it is acknowledged.
#pragma once

#include <string>

#include "base/text.hpp"
#include "base/units.hpp"

namespace jobmill::cluster {

struct Delivery {
  // $JS.ACK.STREAM.CONSUMER.COUNT.SEQUENCE.DELIVERY.TIME.PENDING, or a longer form with a domain
  // and an account before the stream. Throws Error.
  static Delivery of(std::string_view reply_to) {
    constexpr std::size_t kTokensInShortForm = 9;
    const auto tokens = split(reply_to, '.');
    if (tokens.size() < kTokensInShortForm) return {};
    const std::size_t count_at = tokens.size() == kTokensInShortForm ? 4 : 6;
    return {parse_count(tokens[count_at]), parse_count(tokens[count_at + 3])};
  }

  std::size_t count = 1;
  std::uint64_t stored_at = 0;  // in nanoseconds; it tells a message from one published again
};

}  // namespace jobmill::cluster
