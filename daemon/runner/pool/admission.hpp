// Decides whether the cores have room for more work. Each busy worker holds a claim on them: at
// first what its kind's profile predicts, later what the monitor has seen. Not thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "pool/backlog.hpp"
#include "pool/profile.hpp"

namespace jobmill::pool {

struct Claim {
  std::uint32_t kind = 0;
  Load load = 0;
  bool is_light = false;  // its worker will be back for more in microseconds
  bool is_hog = false;    // it keeps a core for long, so short work may pass
};

// The kind to start next, and how many workers could usefully start now.
struct Opening {
  std::uint32_t kind = 0;
  std::size_t count = 0;
};

// The runnable workers allowed beyond one a core, for work that passes hogs.
std::uint32_t spare_workers(std::uint32_t cores);

class Admission {
 public:
  Profile& profile(std::uint32_t kind) { return account(kind).profile; }
  std::uint32_t claims_of(std::uint32_t kind) { return account(kind).claims; }

  Claim predict(std::uint32_t kind);
  void add(const Claim& claim);
  void remove(const Claim& claim);

  bool has_light_claims() const { return light_ > 0; }
  bool has_free_core(std::uint32_t cores) const { return load_ < cores * kWholeCore; }

  // For a worker that is awake anyway.
  Opening find_opening(const Backlog& backlog, std::uint32_t cores);

  // The same, less light work that the workers already on it will finish sooner alone.
  Opening find_opening_worth_waking(const Backlog& backlog, std::uint32_t cores);

 private:
  struct Account {
    Profile profile;
    std::uint32_t claims = 0;
    std::uint32_t hogs = 0;
  };

  Account& account(std::uint32_t kind);
  std::size_t room_for(std::uint32_t kind, std::uint32_t cores);
  std::uint32_t spare_for(std::uint32_t kind, std::uint32_t cores);

  std::vector<Account> accounts_;
  Load load_ = 0;
  std::uint32_t light_ = 0;
  std::uint32_t hogs_ = 0;
};

}  // namespace jobmill::pool
