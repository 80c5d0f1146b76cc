// The retries that are under way. Their jobs wait for room outside the queue, so each user's
// retries take turns to load jobs, and may hold only so much. A cancel reaches the jobs that they
// have not come to yet.
#pragma once

#include <deque>
#include <list>
#include <map>

#include "engine/record.hpp"
#include "io/loop.hpp"

namespace jobmill::api {

using Serials = std::vector<engine::Serial>;

class Retries {
 public:
  class Ticket;

  bool empty() const { return tickets_.empty(); }

  // Takes these jobs out of every retry. Gives how many were in one.
  std::size_t withdraw(Serials jobs);

 private:
  struct Share {
    std::size_t loading = 0;
    std::size_t held_bytes = 0;
    std::list<Ticket*> waiting;
  };

  static void give_turns(Share& share);

  std::list<Ticket*> tickets_;
  std::map<engine::UserId, Share> shares_;
};

// One retry's place among them.
class Retries::Ticket {
 public:
  Ticket(Retries& retries, engine::UserId user);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket();

  // True if it may load jobs now. Otherwise `on_turn` is called once it may, and must only post.
  bool ask_for_turn(io::Handler on_turn);

  // Ends the turn. The bytes count until it asks for the next.
  void hold(std::size_t bytes);

  std::deque<engine::Serial> jobs_left;  // in order

 private:
  friend class Retries;

  void release();

  Retries& retries_;
  Share& share_;
  std::list<Ticket*>::iterator place_;
  std::optional<std::list<Ticket*>::iterator> place_in_line_;
  io::Handler on_turn_;
  bool has_turn_ = false;
  std::size_t held_bytes_ = 0;
};

}  // namespace jobmill::api
