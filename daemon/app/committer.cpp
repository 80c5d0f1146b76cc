#include "app/committer.hpp"

#include "io/log.hpp"

namespace jobmill::app {
namespace {

constexpr Duration kRetryInterval = std::chrono::milliseconds(250);

}  // namespace

Committer::Committer(io::Loop& loop, engine::Engine& engine, store::Store& store)
    : engine_(engine), store_(store), retry_(loop, [this] { commit(); }) {
  commit();  // marks the store as in use, and finds out whether it can write
}

void Committer::pump() {
  if (!committing_ && !retry_.pending() && engine_.has_changes()) commit();
}

void Committer::commit() {
  committing_ = true;
  store_.commit(engine_.take_batch(), [this](engine::Batch batch, const std::string& error) {
    static log::Throttle throttle(10, 0.1);
    committing_ = false;
    const bool was_failing = !engine_.storage_error().empty();
    if (error.empty()) {
      if (was_failing) throttle.write(log::Level::kInfo, "the store can write again");
      // First, so that the disk works while this batch is answered, and so that no read that an
      // answer prompts gets ahead of what followed from this batch.
      pump();
      engine_.batch_committed(batch);
    } else {
      if (!was_failing) throttle.write(log::Level::kError, error);
      engine_.batch_failed(std::move(batch), error);
      retry_.start(kRetryInterval);
    }
  });
}

}  // namespace jobmill::app
