#include "server/session.hpp"

#include <sys/ioctl.h>

#include "protocol/json_object.hpp"
#include "protocol/users.hpp"
#include "server/events.hpp"

namespace jobmill::server {
namespace {

// Past this many times results.max_bytes for one user, each connection gets only a little.
constexpr std::size_t kSharesForUser = 8;
constexpr std::size_t kShareWhenCrowded = 64 * kKiB;

constexpr std::size_t kSharesForReplies = 4;
constexpr std::size_t kLeastBeyondLimit = kMiB;
constexpr std::size_t kMostReadsOut = 8;

}  // namespace

Session::Session(Service& service, Descriptor socket, Peer peer, Account& account,
                 std::vector<std::shared_ptr<Session>>& attention)
    : service_(service),
      peer_(std::move(peer)),
      account_(account),
      attention_(attention),
      channel_(service.loop, std::move(socket),
               [this](io::Watch::Event event) { on_event(event); }),
      stall_timer_(service.loop, [this] { check_stall(); }) {
  ++account_.connections;
  channel_.await(io::Watch::kReadable);
  channel_.await(io::Watch::kHungUp);
}

bool Session::flush() {
  has_attention_ = false;
  if (is_closed()) return false;
  const std::size_t sent = channel_.write();
  results_.note_sent(sent);
  if (sent > 0) last_progress_ = service_.engine.now();
  was_active_ = true;

  const std::size_t held = results_.bytes() + parked_bytes() + input_bytes;
  account_.bytes += held - std::exchange(accounted_bytes_, held);
  const bool was_stalled = is_stalled();
  service_.engine.set_stalled(
      *this, output_.size() * (was_stalled ? 2 : 1) >= byte_limit() || account_is_full());
  start_reads();
  if (watches > 0 && !is_backed_up()) service_.events.resume_watches(*this);
  if (!output_.empty()) channel_.await(io::Watch::kWritable);

  const bool resumes = paused_ && !is_full() && may_receive();
  if (resumes) {
    take_lines();
  } else if (paused_) {
    ask_attention();  // what it waits for can change without a word to it
    if (!stall_timer_.pending()) stall_timer_.start(service_.settings.results.stall_timeout);
  }
  if (!paused_ && !input_ended_) channel_.await(io::Watch::kReadable);
  if (is_stalled() && account_is_full()) ask_attention();
  if (is_over()) close();
  return resumes || is_closed() || was_stalled != is_stalled();
}

void Session::close() {
  if (is_closed()) return;
  ask_attention();
  channel_.close();
  stall_timer_.cancel();
  waiting_reads_.clear();
  end_long_line();
  --account_.connections;
  account_.bytes -= accounted_bytes_;
  service_.events.forget(*this);
  service_.engine.disconnect(*this);
}

void Session::tidy() {
  if (!std::exchange(was_active_, false)) channel_.shrink();
}

void Session::abandon_jobs(const Error& error) {
  for (const engine::Job& job : jobs()) {
    answer(job.call(), [&](ByteBuffer& out, std::string_view id) {
      protocol::write_error(out, id, error, job.request_id());
    });
  }
  service_.engine.disconnect(*this);
}

void Session::read_store(std::function<void(store::Reader&)> read,
                         std::function<void(const std::string&)> done) {
  if (is_closed()) return;
  waiting_reads_.emplace_back([this, read = std::move(read), done = std::move(done)] {
    service_.store.read(read, [self = weak_from_this(), done](const std::string& error) {
      const auto session = self.lock();
      if (!session || session->is_closed()) return;
      --session->reads_out_;
      session->ask_attention();
      done(error);
      // With no read out, what is left belongs to one that failed.
      if (session->reads_out_ == 0 && session->waiting_reads_.empty()) {
        session->ids_in_lookup.clear();
      }
    });
  });
  start_reads();
}

void Session::start_reads() {
  while (!waiting_reads_.empty() && reads_out_ < kMostReadsOut && !is_backed_up()) {
    ++reads_out_;
    waiting_reads_.front()();
    waiting_reads_.pop_front();
  }
}

void Session::on_refused(const engine::Job& job, const Error& error) {
  ask_attention();
  answer(job.call(), [&](ByteBuffer& out, std::string_view id) {
    protocol::write_error(out, id, error, job.name());
  });
}

void Session::on_detached(const engine::Job& job) {
  ask_attention();
  answer(job.call(), [&](ByteBuffer& out, std::string_view id) {
    protocol::write_acceptance(out, id, job, job.state, nullptr);
  });
}

void Session::on_outcome(const engine::Job& job, const engine::Outcome& outcome) {
  if (job.detaches) {
    on_detached(job);
    return;
  }
  ask_attention();
  const auto write = [&](ByteBuffer& out, std::string_view id) {
    protocol::write_outcome(out, id, job, job.attempts, outcome);
  };
  // A batch cannot be read until it is whole, so holding its jobs back would be a deadlock.
  answer(job.call(), write, job.batch != 0 ? outcome.value.size() : 0);
}

void Session::on_output(const engine::Job& job, std::uint64_t seq, std::string_view data) {
  if (job.call_id_size == 0) return;
  notify([&](ByteBuffer& out) {
    protocol::write_output(out, job.call().id, job, job.attempts, seq, data);
  });
}

void Session::on_progress(const engine::Job& job, const engine::Progress& progress) {
  if (job.call_id_size == 0) return;
  protocol::JsonObject params;
  params.raw("id", job.call().id).text("request_id", job.request_id());
  params.scalar("attempt", job.attempts)
      .scalar("fraction", progress.fraction)
      .text("note", progress.note);
  notify([&](ByteBuffer& out) { protocol::write_notification(out, "progress", params.close()); });
}

bool Session::is_over() const {
  if (reads_out_ > 0 || !waiting_reads_.empty()) return false;
  if (hung_up_) return input_ended_ || paused_;  // what it sent before it went is still read
  return input_ended_ && !paused_ && results_.places_taken() == 0 && output_.empty() &&
         jobs().empty() && watches == 0;
}

std::size_t Session::byte_limit() const {
  const std::size_t share = service_.settings.results.max_bytes;
  return account_.bytes / kSharesForUser > share ? std::min(share, kShareWhenCrowded) : share;
}

// Past this, none of the user's connections gets more until some of them read.
bool Session::account_is_full() const {
  return account_.bytes / (2 * kSharesForUser) >
         std::max(service_.settings.results.max_bytes, kMaxLineBytes);
}

std::size_t Session::hard_limit() const {
  return kSharesForReplies * byte_limit() + 2 * kMaxLineBytes;
}

// Reading goes on a while after jobs have been held back, so that a `cancel` still gets through.
bool Session::is_full() const {
  const std::size_t limit = byte_limit();
  return results_.places_taken() + open_notifications >= service_.settings.results.capacity ||
         output_.size() >= limit + std::max(limit, kLeastBeyondLimit) ||
         parked_bytes() + input_bytes >= std::max(limit, kShareWhenCrowded) ||
         !waiting_reads_.empty();
}

void Session::write_overflow(ByteBuffer& out, std::string_view id) const {
  protocol::write_error(
      out, id,
      Error(Reason::kTooLarge,
            "the call was carried out, but its reply does not fit results.max_bytes; use smaller "
            "batches, and read replies as they come"));
}

void Session::check_stall() {
  const Duration limit = service_.settings.results.stall_timeout;
  const Instant now = service_.engine.now();
  int unread = 0;
  ::ioctl(channel_.descriptor(), FIONREAD, &unread);
  const bool has_calls = unread > 0 || channel_.input.view().find('\n') != std::string_view::npos;
  const char* cause = nullptr;
  if (paused_ && has_calls && !output_.empty() && now - last_progress_ >= limit) {
    cause = "it sent calls and read no replies";
  } else if (!paused_ && long_line_since_ && now - *long_line_since_ >= limit &&
             account_.long_lines == kMostLongLines) {
    cause = "it left a long line unfinished";
  }
  if (cause != nullptr) {
    static log::Throttle throttle;
    throttle.write(log::Level::kWarning,
                   fmt::format("closed a connection of {}: {} for results.stall_timeout ({})",
                               protocol::user_name(peer_.user()), cause, format_duration(limit)));
    close();
  } else if (paused_ || long_line_since_) {
    const Instant due = last_progress_ + limit;
    stall_timer_.start_at(due > now ? due : now + limit);
  }
}

}  // namespace jobmill::server
