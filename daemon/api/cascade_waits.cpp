#include "api/cascade_waits.hpp"

namespace jobmill::api {
namespace {

constexpr Duration kBetweenCascadeLooks = std::chrono::milliseconds(1);
constexpr int kMostEndedAtOnce = 1000;

}  // namespace

void CascadeWaits::add(engine::UserId user, io::Handler done) {
  waits_[user].push_back({engine_.last_cascade(), std::move(done)});
  timer_.fire_by(engine_.now() + kBetweenCascadeLooks);
}

void CascadeWaits::look() {
  for (auto& [user, waits] : waits_) {
    for (int ended = 0; ended < kMostEndedAtOnce && !waits.empty(); ++ended) {
      const bool can_get_on = engine_.storage_error().empty();
      if (can_get_on && engine_.is_cascading(user, waits.front().last_cascade)) break;
      const io::Handler done = std::move(waits.front().done);
      waits.pop_front();
      done();
    }
    if (!waits.empty()) timer_.fire_by(engine_.now() + kBetweenCascadeLooks);
  }
}

}  // namespace jobmill::api
