#include "runner/runner.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include <filesystem>
#include <future>
#include <thread>

#include "base/memory.hpp"
#include "runner/crash.hpp"

namespace jobmill::runner {
namespace {

constexpr Duration kTick = std::chrono::microseconds(500);
constexpr Duration kQuietBeforeTidying = std::chrono::seconds(1);
constexpr Duration kTimeToStopPlugin = std::chrono::seconds(1);

// The main thread adopts orphans. A worker's own children are left for it to wait for.
void reap_orphans() {
  while (::waitpid(-1, nullptr, WNOHANG | __WNOTHREAD) > 0) continue;
}

}  // namespace

Runner::Runner()
    : main_thread_event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      outbox_(
          table_.ring_to_daemon(),
          [this] { return ready_ ? workshop_.taken + workshop_.pool->lookahead() : 0; },
          [this] { wake_main_thread(); }),
      waiting_room_([this] { wake_main_thread(); }),
      large_texts_([this] { wake_main_thread(); }) {
  become_runner();
  keep_freed_memory(2 * kMiB);  // only a little, since each worker may have a heap of its own
  ::pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  catch_crashes(table_.crash_note());
}

void Runner::serve() {
  pool::set_prompt(true);
  Instant tidy_at = Instant::max();
  std::vector<pool::Work*> resumed;
  while (true) {
    const bool hot = worker_polled_.exchange(false);
    link_unwatched_ = hot;
    if (!hot) {
      const std::scoped_lock lock(read_mutex_);
      read_link();
    }
    if (ready_ && owes_pool_state_.exchange(false)) {
      outbox_.send(link::Type::kPoolState, 0, workshop_.pool->is_held(),
                   workshop_.pool->is_stalled());
    }
    Instant deadline = waiting_room_.resume_due(resumed);
    if (!resumed.empty()) workshop_.pool->submit(resumed);
    resumed.clear();
    const Instant now = Clock::now();
    deadline = std::min(deadline, large_texts_.expire(now));
    if (outbox_.tick() || hot) {
      deadline = std::min(deadline, now + kTick);
    } else {
      reap_orphans();
    }
    if (now >= tidy_at) tidy();
    tidy_at = now >= tidy_at ? Instant::max() : now + kQuietBeforeTidying;
    sleep_until(std::min(deadline, tidy_at), !hot);
  }
}

void Runner::worker_started() { add_signal_stack(); }

void Runner::worker_stopping() { remove_signal_stack(); }

void Runner::poll() {
  if (!ready_) return;
  if (outbox_.has_frames()) outbox_.flush();
  const std::unique_lock lock(read_mutex_, std::try_to_lock);
  if (!lock) return;
  worker_polled_.store(true, std::memory_order_relaxed);
  read_link();
}

void Runner::parking() {
  worker_polled_ = false;
  if (link_unwatched_.exchange(false)) wake_main_thread();
}

void Runner::state_changed() {
  owes_pool_state_ = true;
  wake_main_thread();
}

void Runner::load(const Setup& setup) {
  pool::set_prompt(false);  // or the plugin's own threads would inherit it
  try {
    board_.confine_to(setup.row);
    leave_working_folder();
    // A debugger opens the file by this name too, and would take "self" for itself.
    const std::string process = std::filesystem::canonical("/proc/self");
    const std::string path = process + "/fd/" + std::to_string(link::kPluginDescriptor);
    note_plugin(path);
    plugin_ = open_plugin(path);
  } catch (const std::exception& error) {
    outbox_.send(link::Type::kLoadFailed, 0, false, error.what());
    return;
  }
  if (const char* error = plugin_.start(abi::text(setup.plugin_settings))) {
    outbox_.send(link::Type::kLoadFailed, 0, true, error);
    return;
  }
  workshop_.tasks = plugin_.tasks;
  workshop_.failure_size = plugin_.failure_size;
  pool::set_stack_size(setup.stack_size);
  pool::Machine machine;
  if (setup.row) machine = {.board = &board_, .row = *setup.row};
  workshop_.pool = new pool::Pool(setup.pool, *this, machine);  // lasts as long as the process
  ByteBuffer names;
  for (const abi::Task& task : workshop_.tasks) {
    link::write_frame(names, link::Type::kReady, 0, task.name, task.description, "",
                      task.parameters != nullptr ? task.parameters : "");
  }
  ready_ = true;
  outbox_.send(link::Type::kReady, 0, names.view());
}

void Runner::wake_main_thread() const { ::eventfd_write(main_thread_event_.get(), 1); }

void Runner::sleep_until(Instant deadline, bool watches_link) {
  reader_.set_sleeping(watches_link);
  if (watches_link && reader_.has_bytes()) return;
  std::array<pollfd, 2> watched{{{reader_.bell(), POLLIN}, {main_thread_event_.get(), POLLIN}}};
  const auto left = std::max(deadline - Clock::now(), Duration::zero()).count();
  const timespec timeout{left / std::nano::den, left % std::nano::den};
  ::ppoll(watched.data(), watched.size(), deadline == Instant::max() ? nullptr : &timeout, nullptr);
  if (watched[0].revents != 0) {
    if (!reader_.answer_bell()) shut_down();
    const std::scoped_lock lock(read_mutex_);
    read_link();
  }
  eventfd_t count = 0;
  if (watched[1].revents != 0) ::eventfd_read(main_thread_event_.get(), &count);
}

void Runner::read_link() {
  if (!reader_.has_bytes()) return;
  reader_.read([this](std::string_view& bytes) {
    workshop_.ended.load();  // so that ended attempts are done with the memory that new ones get
    while (auto frame = link::read_frame(bytes, UINT32_MAX)) handle(*frame);
  });
  if (!arrivals_.empty()) workshop_.pool->submit(arrivals_);
  arrivals_.clear();
}

void Runner::handle(link::Frame& frame) {
  switch (frame.type) {
    case link::Type::kJob:
      ++received_;
      if (ready_) arrivals_.push_back(Attempt::create(workshop_, frame));
      break;
    case link::Type::kSetup: {
      Setup setup(frame);
      workshop_.kill_grace = setup.kill_grace;
      std::thread(&Runner::load, this, std::move(setup)).detach();
      break;
    }
    case link::Type::kConfigure:
      if (!ready_) break;
      workshop_.pool->configure(frame.take<pool::Settings>());
      workshop_.kill_grace = frame.take<Duration>();
      break;
    case link::Type::kReport:
      report();
      break;
    case link::Type::kWake:
      waiting_room_.wake(frame.slot, arrivals_);
      break;
    case link::Type::kInput: {
      const bool last = frame.take_flag();
      waiting_room_.deliver(frame.slot, WaitingRoom::Input{std::string(frame.take_text()), last});
      break;
    }
    case link::Type::kAnswer: {
      const auto reply = frame.take<abi::Reply>();
      waiting_room_.deliver(frame.slot, WaitingRoom::Answer{reply, std::string(frame.take_text())});
      break;
    }
    case link::Type::kPurge:
      purge();
      break;
    default:
      throw link::Corrupt("the daemon sent an unknown frame");
  }
}

void Runner::report() {
  if (ready_) {
    send_report(outbox_, workshop_.pool->report(), workshop_.pool->report_kinds());
  } else {
    send_report(outbox_, {}, {});
  }
}

void Runner::purge() {
  const auto recalled = [](const pool::Work& work) {
    return static_cast<const Attempt&>(work).recalled();
  };
  workshop_.pool->submit(arrivals_);
  arrivals_.clear();
  for (pool::Work* work : workshop_.pool->withdraw(recalled)) static_cast<Attempt*>(work)->drop();
  outbox_.flush();
}

void Runner::tidy() {
  outbox_.shrink();
  const std::scoped_lock lock(read_mutex_);
  reader_.shrink();
  if (workshop_.ended == received_) workshop_.memory.clear();
  release_freed_memory();
  if (ready_) workshop_.pool->measure_again();
}

void Runner::shut_down() {
  read_mutex_.lock();  // no more jobs
  std::future<void> stopped;
  if (ready_ && workshop_.ended == received_) {
    stopped = std::async(std::launch::async, plugin_.stop);
    stopped.wait_for(kTimeToStopPlugin);
  }
  // An exec ends every other thread, so none can start a program behind the search for them.
  ::execl("/proc/self/exe", "jobmill-runner", "--clean-up", nullptr);
  kill_descendants_and_exit();
}

}  // namespace jobmill::runner
