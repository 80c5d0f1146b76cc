#include "engine/job_view.hpp"

#include "parts/dependencies.hpp"
#include "parts/lanes.hpp"

namespace jobmill::engine {

Serial JobView::serial() const { return job_->serial; }
std::string_view JobView::name() const { return job_->name(); }
std::string JobView::request_id() const { return job_->request_id(); }
CallTag JobView::call() const { return job_->call(); }
UserId JobView::user() const { return job_->lane->user.id; }
const TaskInfo& JobView::task() const { return job_->lane->task; }
Route JobView::route() const { return job_->lane->route; }
Tenure JobView::tenure() const { return job_->tenure; }
std::string_view JobView::args() const { return job_->args(); }
std::size_t JobView::args_size() const { return job_->args_size; }
const Options& JobView::options() const { return *job_->options; }
const Story* JobView::story() const { return job_->story(); }
State JobView::state() const { return job_->state; }
std::uint32_t JobView::attempts() const { return job_->attempts; }
std::uint32_t JobView::next_attempt() const {
  return attempts() + (job_->awaits() == Awaits::kNothing ? 1 : 0);
}
bool JobView::is_parked() const { return job_->phase == Phase::kParked; }
bool JobView::is_accepted() const { return job_->is_accepted(); }
bool JobView::is_ending() const { return job_->phase == Phase::kFinishing; }

std::size_t JobView::waiting_inputs() const {
  const Extras* extras = job_->find_extras();
  return extras != nullptr ? extras->input.size() : 0;
}

Record JobView::record(bool with_args) const { return job_->record(with_args); }
std::string JobView::prerequisites_json() const { return Dependencies::outcomes_json(*job_); }

Filter::Facts JobView::facts() const {
  Filter::Facts facts{state(), user(), task().name, options().tag, std::nullopt, job_->created};
  facts.key = options().key;
  if (options().lineage) {
    facts.parent = options().lineage->parent_id;
  } else if (story() != nullptr) {
    facts.parent = story()->parent;
  }
  return facts;
}

}  // namespace jobmill::engine
