// What the machine has of each resource, and who holds it. Whatever holds some has a Share, which
// gives itself back, so no path through the engine can forget to.
#pragma once

#include <map>
#include <set>
#include <span>

#include "engine/tasks.hpp"

namespace jobmill::engine {

struct Lane;
struct User;

// Whole steps of kLeastAmount, so that fractions of a core add up exactly.
using Units = std::int64_t;
Units to_units(double amount);

using Turn = std::uint64_t;

class Resource {
 public:
  // Shares that are held stay valid, even where that is now more than there is.
  void set_supply(const Supply& supply);

  Units total() const { return total_; }
  Units in_use() const { return in_use_; }
  Units available() const;

  // When each last got some. They are kept for each resource, or a user's steady use of one would
  // put that user last for all the others.
  Turn turn_of(const User& user) const;
  Turn turn_of(const Lane& lane) const;

  // These belong to Granting.
  Units unreserved = 0;
  bool is_scarce = false;  // the last review left a job waiting for it

 private:
  friend class Share;

  std::vector<std::string> take(Units amount);
  void give_back(Units amount, const std::vector<std::string>& items);
  bool is_retired(const std::string& item) const;

  Units total_ = 0;
  Units in_use_ = 0;
  std::vector<std::string> items_;
  std::set<std::string> taken_;  // by name, which holds across a change of the list
  std::size_t retired_ = 0;      // of those, the ones that are no longer listed
  std::map<const User*, Turn> user_turns_;
  std::map<const Lane*, Turn> lane_turns_;
};

class Resources {
 public:
  void set_supplies(Supplies supplies);
  const Supplies& supplies() const { return supplies_; }

  // A resource is made on first use, and never moves or goes. One with no supply has a total of 0.
  Resource& named(const std::string& name) { return by_name_[name]; }
  std::map<std::string, Resource>& all() { return by_name_; }
  std::vector<ResourceFigures> figures() const;

  // Grows whenever a share comes back.
  std::uint64_t shares_returned() const { return shares_returned_; }

 private:
  friend class Share;

  Supplies supplies_;
  std::map<std::string, Resource> by_name_;
  Turn last_turn_ = 0;
  std::uint64_t shares_returned_ = 0;
};

class Share {
 public:
  // All that is needed must be available. It uses up the turn of the lane and its user.
  Share(Resources& resources, const Needs& needs, const Lane& lane);
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share();

  // For a job that has not started with it, and so is to keep its place in the order.
  void return_turn();

  const std::string& text() const { return text_; }  // as Sending::shares

  struct Part {
    Resource* resource;
    Units amount;
    std::vector<std::string> items;
    Turn users_turn_before;
    Turn lanes_turn_before;
  };
  std::span<const Part> parts() const { return parts_; }

 private:
  Resources& resources_;
  const Lane& lane_;
  std::vector<Part> parts_;
  std::string text_;
};

}  // namespace jobmill::engine
