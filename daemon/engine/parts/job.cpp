#include "parts/job.hpp"

#include "base/block_cache.hpp"
#include "parts/brood.hpp"

namespace jobmill::engine {
namespace {

BlockCache job_memory;  // for the engine's thread

constexpr std::size_t kForDetails = block_bytes(sizeof(Details));
constexpr std::size_t kForExtras = block_bytes(sizeof(Extras));
constexpr std::size_t kForNameInIndex = 3 * sizeof(Job*);
constexpr std::size_t kForNumbersOnDisk = 64;

// A job is let in only if it has room to wait, to fail and to be followed by its callbacks.
std::size_t bytes_to_come_with(const Options& options) {
  std::size_t total = 0;
  const bool has_timer = options.has_start_time() || options.timeout || options.expires;
  if (has_timer || options.retries > 0U) total = kForDetails;
  if (options.remote || options.has_prerequisites()) {
    total = kForDetails + kForExtras + block_bytes(options.prerequisite_count() * sizeof(Edge));
  }
  for (const auto& callback : options.callbacks) {
    if (callback) total += block_bytes(sizeof(Job)) + kForDetails + kForExtras;
  }
  return total;
}

// What it takes to find a job by its keys, and by its callbacks' ids.
std::size_t bytes_in_indexes_with(const Options& options) {
  constexpr std::size_t kForEntry = node_bytes(3 * sizeof(std::string_view));
  const std::size_t for_key = options.unique_key.empty() ? 0 : kForEntry;
  const std::size_t for_order = options.key.empty() ? 0 : node_bytes(sizeof(Serial));
  return for_key + for_order +
         (options.has_callbacks() ? kForEntry * options.callback_ids().size() : 0);
}

// A job that comes alone finds no copy in its lane, and mostly has no options.
const SharedOptions& no_options() {
  static const SharedOptions none = boost::make_shared<const Options>();
  return none;
}

}  // namespace

KeptOptions::KeptOptions(const Options& options, KeptOptions*& latest)
    : are_empty(options.empty()),
      shared(are_empty ? no_options() : boost::make_shared<const Options>(options)),
      stored_bytes(are_empty ? 0 : options.stored_bytes()),
      bytes_to_come(bytes_to_come_with(options)),
      bytes_in_indexes(bytes_in_indexes_with(options)),
      charge({block_bytes(sizeof *this) + node_bytes(sizeof options) + shared->bytes() +
              (options.key.empty() ? 0 : Key::bytes_for(options.key))}),
      latest_(latest) {
  latest_ = this;
}

KeptOptions::~KeptOptions() {
  if (latest_ == this) latest_ = nullptr;
}

bool Details::are_only_for_cargo() const {
  if (job->attempts > 0 || suspicion.points > 0 || daemon_deaths > 0) return false;
  const bool has_times = alarm != Alarm::kNone || ready_at != WallTime();
  return !has_times && (!extras || extras->has_nothing_but_cargo());
}

void Job::Deleter::operator()(Job* job) const {
  const std::size_t bytes = job->own_bytes();
  job->~Job();
  job_memory.give_back(job, bytes);
}

void Job::release_spare_memory() { job_memory.clear(); }

Job::Job(Lane& of_lane, const Options& given)
    : lane(&of_lane), options(given, of_lane.last_options) {
  if (!given.key.empty() && key() == nullptr) {
    options.kept().key = Key::find_or_add(of_lane, given.key);
  }
}

JobPointer Job::create(Lane& lane, const Draft& draft, const Options& options) {
  const std::string_view name = draft.name;
  const std::string_view call_id = draft.call.id;
  const std::size_t args_size = std::max<std::size_t>(draft.args.size(), draft.args_apart_size);
  const bool are_long = draft.tenure != Tenure::kAttached && args_size > kLongestArgsInJob;
  const bool args_are_apart = are_long || draft.args_apart_size > 0;
  const std::string_view args = args_are_apart ? std::string_view() : draft.args;
  invariant(name.size() <= UINT8_MAX, "a request_id fits its field");
  invariant(call_id.size() <= UINT16_MAX, "a call's id fits its field");
  const std::size_t batch_size = draft.call.batch != 0 ? sizeof draft.call.batch : 0;
  void* memory =
      job_memory.take(sizeof(Job) + name.size() + call_id.size() + batch_size + args.size());
  JobPointer job(new (memory) Job(lane, options));

  char* text = static_cast<char*>(memory) + sizeof(Job);
  text = std::copy(name.begin(), name.end(), text);
  text = std::copy(call_id.begin(), call_id.end(), text);
  if (batch_size > 0) std::memcpy(text, &draft.call.batch, sizeof draft.call.batch);
  std::copy(args.begin(), args.end(), text + batch_size);
  job->name_size = static_cast<std::uint8_t>(name.size());
  job->call_id_size = static_cast<std::uint16_t>(call_id.size());
  job->args_are_apart = args_are_apart;
  job->args_size = static_cast<std::uint32_t>(args_size);
  job->is_in_batch = batch_size > 0;
  job->tenure = draft.tenure;
  job->recharge();
  return job;
}

void Job::take_over(Job& old) {
  invariant(old.phase == Phase::kWaiting && old.lane == lane, "a job is remade where it waits");
  serial = old.serial;
  rare = std::move(old.rare);
  if (rare) rare->job = this;
  if (Extras* extras = find_extras()) {
    for (Edge& edge : extras->links.prerequisites) edge.dependent = this;
  }
  created = old.created;
  started = old.started;
  priority = options->priority.value_or(0);
  attempts = old.attempts;
  phase = old.phase;
  state = old.state;
  round = old.round;
  is_cancelled = old.is_cancelled;
  is_observed = old.is_observed;
  recharge();
}

std::size_t Job::own_bytes() const {
  return sizeof(Job) + bytes_before_args() + (args_are_apart ? 0 : args_size);
}

CallTag Job::call() const {
  CallTag tag{{text() + name_size, call_id_size}};
  if (is_in_batch) std::memcpy(&tag.batch, tag.id.end(), sizeof tag.batch);
  return tag;
}

std::string_view Job::args() const {
  if (!args_are_apart) return {text() + bytes_before_args(), args_size};
  const Cargo* at_hand = cargo();
  return at_hand != nullptr && at_hand->args ? *at_hand->args : std::string_view();
}

std::string Job::request_id() const {
  return std::string(name_size > 0 ? name() : GeneratedId(serial).view());
}

WallTime Job::given_expiry() const {
  const Duration* length = std::get_if<Duration>(&*options->expires);
  if (length == nullptr) return std::get<WallTime>(*options->expires);
  const WallTime from = story() != nullptr ? story()->retried.value_or(created) : created;
  return from + std::chrono::ceil<WallTime::duration>(*length);
}

Details& Job::details() {
  if (rare) return *rare;
  rare = std::make_unique<Details>(*this);
  charge.resize(footprint());
  return *rare;
}

Extras& Job::extras() {
  if (!details().extras) rare->extras = std::make_unique<Extras>();
  return *rare->extras;
}

Cargo* Job::cargo() const {
  Extras* found = find_extras();
  return found != nullptr && found->cargo ? &*found->cargo : nullptr;
}

Amount Job::footprint() const {
  std::size_t gained = rare ? kForDetails : 0;
  if (const Extras* found = find_extras()) gained += found->bytes();
  const KeptOptions& kept = options.kept();
  const std::size_t in_indexes = kept.bytes_in_indexes + (name_size > 0 ? kForNameInIndex : 0);
  Amount amount{block_bytes(own_bytes()) + in_indexes + std::max(gained, kept.bytes_to_come)};
  if (!is_durable()) return amount;
  const std::size_t row =
      kForNumbersOnDisk + lane->task.name.size() + name_size + kept.stored_bytes;
  const Pages& pages = lane->pages;
  amount.disk = args_are_apart ? pages.row_bytes(row) + pages.row_bytes(args_size)
                               : pages.row_bytes(row + args_size);
  if (story() != nullptr) amount.disk += story()->checkpoint_bytes;
  return amount;
}

void Job::recharge() {
  if (find_extras() != nullptr && rare->extras->empty()) rare->extras.reset();
  charge.resize(footprint());
}

std::shared_ptr<History> Job::history() const {
  const bool has_details = rare && !rare->are_only_for_cargo();
  if (!has_details && !is_cancelled) return nullptr;
  History history;
  history.is_cancelled = is_cancelled;
  if (!has_details) return std::make_shared<History>(std::move(history));
  if (story() != nullptr) static_cast<Story&>(history) = *story();
  if (state == State::kWaiting && rare->ready_at != WallTime()) history.due = rare->ready_at;
  if (brood() != nullptr && !is_durable()) history.offspring = brood()->family().counts;
  history.failures = rare->failures;
  history.daemon_deaths = rare->daemon_deaths;
  history.suspicion = rare->suspicion;

  const bool end_is_not_on_disk = phase == Phase::kFinishing && !is_finished(state);
  if (end_is_not_on_disk) {
    history.failure.reset();
    history.callbacks.clear();
  }
  return std::make_shared<History>(std::move(history));
}

void Job::restore(const History& history) {
  Details& kept = details();
  kept.ready_at = history.due.value_or(WallTime());
  kept.failures = history.failures;
  kept.daemon_deaths = static_cast<std::uint8_t>(history.daemon_deaths);
  kept.suspicion = history.suspicion;
  is_cancelled = history.is_cancelled;
  if (history.empty()) return;
  extras().story = static_cast<const Story&>(history);
  recharge();
}

Record Job::record(bool with_args) const {
  return {.serial = serial,
          .user = lane->user.id,
          .state = state,
          .durable = is_durable(),
          .attempts = attempts,
          .created = created,
          .started = started,
          .task = lane->task.name,
          .name = std::string(name()),
          .args = std::string(with_args ? args() : ""),
          .args_apart_size = args_are_apart ? args_size : 0,
          .options = options.kept().shared,
          .history = history()};
}

}  // namespace jobmill::engine
