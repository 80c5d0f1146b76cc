// `retry`: reopens failed jobs, and with them the jobs that failed for depending on them.
#include <span>

#include "base/text.hpp"
#include "protocol/json_object.hpp"
#include "protocol/records.hpp"
#include "server/methods.hpp"

namespace jobmill::server {
namespace {

constexpr std::size_t kJobsReopenedInStep = 256;
constexpr std::size_t kBytesReopenedInStep = 16 * kMiB;

class Retrying : public std::enable_shared_from_this<Retrying> {
 public:
  Retrying(Reply reply, std::vector<engine::Serial> asked, bool names_one_job)
      : reply_(std::move(reply)), asked_(std::move(asked)), names_one_job_(names_one_job) {
    std::ranges::sort(asked_);
  }

  void start() {
    reply_.read_store(
        [asked = asked_](store::Reader& reader) { return reader.with_failed_dependents(asked); },
        [self = shared_from_this()](Session&, std::vector<engine::Serial>& all) {
          self->all_ = std::move(all);
          self->next();
        });
  }

 private:
  // Oldest first, so that a prerequisite is open again before its dependents look at it.
  void next() {
    if (done_ == all_.size()) {
      release();
      return;
    }
    const auto serials =
        std::span(all_).subspan(done_, std::min(kJobsReopenedInStep, all_.size() - done_));
    reply_.read_store(
        [serials = std::vector(serials.begin(), serials.end())](store::Reader& reader) {
          std::vector<std::optional<engine::StoredJob>> loaded;
          for (std::size_t bytes = 0;
               loaded.size() < serials.size() && bytes < kBytesReopenedInStep;) {
            const auto& job = loaded.emplace_back(reader.load_unsuccessful(serials[loaded.size()]));
            if (job) bytes += job->record.args.size() + job->record.options->bytes();
          }
          return loaded;
        },
        [self = shared_from_this()](Session& session, auto& loaded) {
          self->done_ += std::max<std::size_t>(loaded.size(), 1);
          for (auto& job : loaded) {
            if (job) self->try_reopen(session, std::move(*job));
          }
          self->next();
        });
  }

  void try_reopen(Session& session, engine::StoredJob stored) {
    const bool was_asked = std::ranges::binary_search(asked_, stored.record.serial);
    try {
      granted_task(session, stored.record.task, true);
      reopen(session, std::move(stored), was_asked);
    } catch (const Error& error) {
      const bool is_about_this_job =
          error.reason() == Reason::kConflict || error.reason() == Reason::kForbidden;
      if (!is_about_this_job || (names_one_job_ && was_asked)) throw;
      if (was_asked && skipped_++ == 0) first_obstacle_ = error.what();
    }
  }

  void reopen(Session& session, engine::StoredJob stored, bool was_asked) {
    engine::Engine& engine = session.service().engine;
    auto id = stored.record.options->after.begin();
    for (const engine::Prerequisite& needed : stored.prerequisites) {
      if (needed.state != engine::State::kSucceeded &&
          engine.table().find(needed.serial) == nullptr) {
        throw Error(Reason::kConflict, "its prerequisite " + quoted_name(*id) +
                                           " has not succeeded, or has expired; retry that one");
      }
      ++id;
    }
    engine::Job& job = engine.reopen(std::move(stored));
    ++pending_;
    session.service().events.listen(job, reply_,
                                    [self = shared_from_this(), was_asked](const Event& event) {
                                      if (event.refusal != nullptr) {
                                        self->reply_.error(*event.refusal);
                                      }
                                      if (was_asked) ++self->count_;
                                      if (was_asked && self->names_one_job_) {
                                        self->record_ = protocol::record_json(event.job.record());
                                      }
                                      self->release();
                                      return true;
                                    });
  }

  void release() {
    if (--pending_ > 0) return;
    if (!names_one_job_) {
      protocol::JsonObject result;
      result.scalar("count", count_);
      if (skipped_ > 0) result.scalar("skipped", skipped_).text("cause", first_obstacle_);
      reply_.result(result.close());
    } else if (record_.empty()) {
      reply_.error({Reason::kConflict, "the job has just been retried, or has expired"});
    } else {
      reply_.result(record_);
    }
  }

  const Reply reply_;
  std::vector<engine::Serial> asked_;
  const bool names_one_job_;
  std::vector<engine::Serial> all_;
  std::size_t done_ = 0;
  std::size_t pending_ = 1;  // the walk, and each job that is not on disk yet
  std::size_t count_ = 0;
  std::size_t skipped_ = 0;
  std::string first_obstacle_;
  std::string record_;
};

}  // namespace

void retry_record(const Reply& reply, const engine::Record& record) {
  std::make_shared<Retrying>(reply, std::vector{record.serial}, true)->start();
}

void retry_jobs(Session& session, protocol::Params& params, const Reply& reply) {
  const bool dry_run = params.flag("dry_run");
  reply.read_store([filter = filter_in(session, params, false)](
                       store::Reader& reader) { return reader.retriable(filter); },
                   [reply, dry_run](Session&, std::vector<engine::Serial>& serials) {
                     if (dry_run) {
                       reply.result(protocol::JsonObject().scalar("count", serials.size()).close());
                     } else {
                       std::make_shared<Retrying>(reply, std::move(serials), false)->start();
                     }
                   });
}

}  // namespace jobmill::server
