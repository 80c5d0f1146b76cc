// Gives queued jobs their shares of resources, in one order across all executors: users take turns,
// then priority, then tasks take turns, then first come. A job that does not fit reserves its need
// against those behind it, so that small needs cannot starve a large one.
//
// A share is granted only just before its job can be sent, and is withdrawn if the job is then held
// back. A review looks only at the first job of each line, however many wait.
#pragma once

#include "flows/attempts.hpp"

namespace jobmill::engine {

class Granting {
 public:
  Granting(Parts& parts, Waiting& waiting, Attempts& attempts)
      : parts_(parts), waiting_(waiting), attempts_(attempts) {}

  void set_supplies(Supplies supplies);

  // A round has one or more reviews. After its jobs are sent, it may be that another is due.
  void begin_round();
  void review();
  bool wants_another_round() const;

 private:
  struct Bid {
    using Rank = std::tuple<Turn, std::int64_t, Turn, Serial>;  // the least goes first

    Rank rank;
    Line* line;
  };

  static Bid::Rank rank_of(const Line& line);
  std::size_t allowance(const Line& line, const Job& job) const;
  void withdraw_idle_shares(Lane& lane);
  void bid(Line& line);
  bool serve(Line& line);
  bool take_or_reserve(const Needs& needs);
  void grant(Line& line);
  void leave_for_next_round(Line& line);

  Parts& parts_;
  Waiting& waiting_;
  Attempts& attempts_;
  std::vector<Bid> bids_;          // a heap, during a review
  std::vector<Resource*> scarce_;  // likewise, those that a job was short of
  std::uint64_t round_ = 0;
  std::size_t steps_left_ = 0;  // for moving jobs aside in this round
  bool is_unfinished_ = false;
  std::uint64_t shares_returned_ = 0;  // as of the last review
};

}  // namespace jobmill::engine
