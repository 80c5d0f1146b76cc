// Removes the claims of attempts whose outcomes the owner has. A claim is needed for as long as the
// job's message could be delivered again, so it goes a while after that has left the stream.
#pragma once

#include <deque>
#include <set>

#include "cluster/streams.hpp"

namespace jobmill::cluster {

class SpentClaims {
 public:
  explicit SpentClaims(Streams& streams) : streams_(streams) {}

  void add(std::string attempt, std::string job_subject, Instant now);
  void remove_due(Instant now);

 private:
  struct Claim {
    std::string attempt;
    std::string job_subject;
    Instant due;
  };

  void remove(const Claim& claim);
  void finish(const Claim& claim, bool is_removed);

  Streams& streams_;
  std::deque<Claim> waiting_;
  std::set<std::string> known_;  // an outcome may be delivered again
  std::size_t removing_ = 0;
  Instant now_;
};

}  // namespace jobmill::cluster
