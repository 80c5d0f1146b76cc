#include "server/session.hpp"

#include <sys/ioctl.h>

#include "base/json_object.hpp"
#include "protocol/users.hpp"

namespace jobmill::server {
namespace {

// Past this many times results.max_bytes for one user, each connection gets only a little.
constexpr std::size_t kSharesForUser = 8;
constexpr std::size_t kShareWhenCrowded = 64 * kKiB;

constexpr std::size_t kMostStoring = 6 * kMiB;  // a few commits' worth keeps the disk busy

constexpr std::size_t kSharesForReplies = 4;
constexpr std::size_t kLeastBeyondLimit = kMiB;

}  // namespace

Session::Session(api::Service& service, Descriptor socket, api::Identity identity,
                 Accounts& accounts, std::vector<std::shared_ptr<Session>>& attention)
    : Caller(service, std::move(identity), *this),
      accounts_(accounts),
      account_(&accounts[Caller::identity().user()]),
      attention_(attention),
      channel_(service.loop, std::move(socket),
               [this](io::Watch::Event event) { on_event(event); }),
      stall_timer_(service.loop, [this] { check_stall(); }) {
  channel_.await(io::Watch::kReadable);
  channel_.await(io::Watch::kHungUp);
}

bool Session::flush() {
  has_attention_ = false;
  if (is_closed()) return false;
  if (cut_off_by()) {
    close_for_token();
    return true;
  }
  const std::size_t sent = channel_.write();
  results_.note_sent(sent);
  if (sent > 0) last_progress_ = service().engine.now();
  was_active_ = true;

  const std::size_t held =
      results_.bytes() + jobs().parked_bytes() + jobs().storing_bytes() + burden_bytes();
  account_->bytes += held - std::exchange(accounted_bytes_, held);
  // Once stalled, it stays so until half has been read.
  const bool was_stalled = jobs().is_stalled();
  const std::size_t stall_mark = was_stalled ? byte_limit() / 2 : byte_limit();
  const bool is_stalled =
      output_.size() >= std::max<std::size_t>(stall_mark, 1) || account_is_full();
  jobs().set_stalled(is_stalled);
  const bool has_started_calls = resume();
  if (!output_.empty()) channel_.await(io::Watch::kWritable);

  const bool resumes = paused_ && !is_full() && may_receive();
  if (resumes) {
    take_lines();
  } else if (paused_) {
    ask_attention();  // what it waits for can change without a word to it
    if (!stall_timer_.pending()) stall_timer_.start(service().settings.results.stall_timeout);
  }
  if (!paused_ && !input_ended_) channel_.await(io::Watch::kReadable);
  if (is_stalled && account_is_full()) ask_attention();
  if (is_over()) close();
  return resumes || has_started_calls || is_closed() || was_stalled != is_stalled;
}

void Session::close() {
  if (is_closed()) return;
  ask_attention();
  channel_.close();
  stall_timer_.cancel();
  end_long_line();
  --account_->connections;
  account_->bytes -= accounted_bytes_;
  leave();
}

// Or all who come through jobmill-web would share the limits of one user.
void Session::on_token_used() {
  end_long_line();
  --account_->connections;
  account_->bytes -= accounted_bytes_;
  account_ = &accounts_[identity().user()];
  ++account_->connections;
  account_->bytes += accounted_bytes_;
}

// A client that is behind with its reading gets no word, since nothing more may wait for it.
void Session::close_for_token() {
  protocol::write_error(output_, "null", *cut_off_by());
  output_.append("\n");
  channel_.write();
  close();
}

void Session::tidy() {
  if (!was_active_) channel_.shrink();
  was_active_ = false;
}

void Session::abandon_jobs(const Error& error) {
  for (const engine::JobView job : jobs().jobs()) {
    answer(job.call(), [&](ByteBuffer& out, std::string_view id) {
      protocol::write_error(out, id, error, job.request_id());
    });
  }
  jobs().disconnect();
}

void Session::send_reply(const engine::CallTag& call, const WriteReply& write, std::size_t bytes) {
  answer(call, write, bytes);
}

void Session::send_notification(const Write& write) {
  if (is_closed()) return;
  write(output_);
  output_.append("\n");
  ask_attention();
}

void Session::on_parked(engine::JobView job, const Error& lack_of_room) {
  say_waiting(job.call().id, job.name(), lack_of_room);
}

void Session::on_refused(engine::JobView job, const Error& error) {
  ask_attention();
  const std::string request_id = job.is_accepted() ? job.request_id() : std::string(job.name());
  answer(job.call(), [&](ByteBuffer& out, std::string_view id) {
    protocol::write_error(out, id, error, request_id);
  });
}

void Session::on_detached(engine::JobView job) {
  ask_attention();
  answer(job.call(), [&](ByteBuffer& out, std::string_view id) {
    protocol::write_acceptance(out, id, job, job.state(), nullptr);
  });
}

void Session::on_outcome(engine::JobView job, const engine::Outcome& outcome) {
  if (job.tenure() == engine::Tenure::kDetached) {
    on_detached(job);
    return;
  }
  ask_attention();
  const auto write = [&](ByteBuffer& out, std::string_view id) {
    protocol::write_outcome(out, id, job, job.attempts(), outcome);
  };
  // A batch cannot be read until it is whole, so holding its jobs back would be a deadlock.
  answer(job.call(), write, job.call().batch != 0 ? outcome.value.size() : 0);
}

void Session::on_output(engine::JobView job, std::uint64_t seq, std::string_view data) {
  if (job.call().id.empty()) return;
  send_notification([&](ByteBuffer& out) {
    protocol::write_output(out, job.call().id, job, job.attempts(), seq, data);
  });
}

void Session::on_progress(engine::JobView job, const engine::Progress& progress) {
  if (job.call().id.empty()) return;
  JsonObject params;
  params.raw("id", job.call().id).text("request_id", job.request_id());
  params.scalar("attempt", job.attempts())
      .scalar("fraction", progress.fraction)
      .text("note", progress.note);
  notify("progress", params.close());
}

bool Session::is_over() const {
  if (has_calls_under_way()) return false;
  if (hung_up_) return input_ended_ || paused_;  // what it sent before it went is still read
  return input_ended_ && !paused_ && results_.places_taken() == 0 && output_.empty() &&
         !jobs().has_jobs() && watches == 0;
}

std::size_t Session::byte_limit() const {
  const std::size_t share = service().settings.results.max_bytes;
  return account_->bytes / kSharesForUser > share ? std::min(share, kShareWhenCrowded) : share;
}

// Past this, none of the user's connections gets more until some of them read.
bool Session::account_is_full() const {
  return account_->bytes / (2 * kSharesForUser) >
         std::max(service().settings.results.max_bytes, kMaxLineBytes);
}

std::size_t Session::hard_limit() const {
  return kSharesForReplies * byte_limit() + 2 * kMaxLineBytes;
}

// Reading goes on a while after jobs have been held back, so that a `cancel` still gets through.
bool Session::is_full() const {
  const std::size_t limit = byte_limit();
  return results_.places_taken() + open_notifications >= service().settings.results.capacity ||
         output_.size() >= limit + std::max(limit, kLeastBeyondLimit) ||
         jobs().parked_bytes() + burden_bytes() >= std::max(limit, kShareWhenCrowded) ||
         jobs().storing_bytes() >= std::clamp(limit, kShareWhenCrowded, kMostStoring) ||
         has_waiting_reads() || holds_calls_back();
}

void Session::write_overflow(ByteBuffer& out, std::string_view id) const {
  protocol::write_error(
      out, id,
      Error(Reason::kTooLarge,
            "the call was carried out, but its reply does not fit results.max_bytes; use smaller "
            "batches, and read replies as they come"));
}

void Session::check_stall() {
  const Duration limit = service().settings.results.stall_timeout;
  const Instant now = service().engine.now();
  int unread = 0;
  ::ioctl(channel_.descriptor(), FIONREAD, &unread);
  const bool has_calls = unread > 0 || channel_.input.view().contains('\n');
  const char* cause = nullptr;
  if (paused_ && has_calls && !output_.empty() && now - last_progress_ >= limit) {
    cause = "it sent calls and read no replies";
  } else if (!paused_ && long_line_since_ && now - *long_line_since_ >= limit &&
             account_->long_lines == kMostLongLines) {
    cause = "it left a long line unfinished";
  }
  if (cause != nullptr) {
    static log::Throttle throttle;
    throttle.write(
        log::Level::kWarning,
        fmt::format("closed a connection of {}: {} for results.stall_timeout ({})",
                    protocol::user_name(identity().user()), cause, format_duration(limit)));
    close();
  } else if (paused_ || long_line_since_) {
    const Instant due = last_progress_ + limit;
    stall_timer_.start_at(due > now ? due : now + limit);
  }
}

}  // namespace jobmill::server
