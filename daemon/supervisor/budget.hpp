// The daemon's side of the board on which the pools share the machine: it hands out rows and seats.
#pragma once

#include <map>
#include <vector>

#include "engine/record.hpp"
#include "pool/board.hpp"

namespace jobmill::supervisor {

class Budget {
 public:
  // A runner's row. It is wiped when this goes, so the runner must not outlast it.
  class Place {
   public:
    explicit Place(Budget& budget);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place() { leave(); }

    // Nothing if the board was full. That pool then sizes itself as if it were alone.
    std::optional<std::uint32_t> row() const { return row_; }
    Instant crowded_at() const;
    void leave();

   private:
    Budget& budget_;
    std::optional<std::uint32_t> row_;
  };

  int descriptor() const { return memory_.get(); }

  // Nothing for what the machine has.
  void set_limits(std::optional<double> cpus, std::optional<std::size_t> memory) const;

  std::uint8_t seat_of(engine::UserId user) {
    if (user != last_user_) {
      last_seat_ = seats_.try_emplace(user, seats_.size() % pool::kSeats).first->second;
    }
    last_user_ = user;
    return last_seat_;
  }

 private:
  Descriptor memory_ = pool::Board::create();
  pool::Board board_{memory_.get()};
  std::vector<bool> is_taken_;
  std::map<engine::UserId, std::uint8_t> seats_;
  std::optional<engine::UserId> last_user_;
  std::uint8_t last_seat_ = 0;
};

}  // namespace jobmill::supervisor
