#include "runner/questions.hpp"

#include <jobmill/bytes.hpp>

#include "runner/attempt.hpp"

namespace jobmill::runner {
namespace {

// By this much a run may get ahead of the daemon, and beyond the room in the queue.
constexpr std::size_t kMostUnanswered = 256 * kKiB;
constexpr std::size_t kForAnyChild = 256;

std::string spawn_params(std::string_view task, std::string_view args, std::string_view options) {
  std::string params = R"({"task":)";
  append_json_string(params, task);
  params.append(R"(,"args":)").append(args);
  constexpr std::string_view kNone = "{}";
  return options.size() <= kNone.size() ? params.append("}")
                                        : params.append(",").append(options.substr(1));
}

}  // namespace

Questions::Answer Questions::ask(Workshop& workshop, std::uint32_t slot, abi::Question question,
                                 std::string_view params) {
  const std::scoped_lock lock(mutex_);
  return exchange(workshop, slot, question, params);
}

// A child that is like the last is very seldom refused.
Questions::Answer Questions::spawn(Workshop& workshop, std::uint32_t slot, std::string_view task,
                                   std::string_view args, std::string_view options) {
  const std::string params = spawn_params(task, args, options);
  const Fingerprint kind = fingerprint(options, fingerprint(task));
  const std::scoped_lock lock(mutex_);
  unanswered_bytes_ += params.size() + kForAnyChild;
  if (kind == last_kind_ && unanswered_bytes_ <= kMostUnanswered && !is_forked_child) {
    workshop.outbox.post(link::Type::kSpawn, slot, params);
    return {abi::Reply::kDone};
  }
  Answer answer = exchange(workshop, slot, abi::Question::kSpawn, params);
  last_kind_ = answer.reply == abi::Reply::kDone ? kind : 0;
  unanswered_bytes_ = 0;
  return answer;
}

Questions::Answer Questions::exchange(Workshop& workshop, std::uint32_t slot,
                                      abi::Question question, std::string_view params) {
  if (is_forked_child) return {abi::Reply::kRefused, "a forked process cannot speak for its job"};
  if (params.size() > kMaxLineBytes) return {abi::Reply::kRefused, describe_long_question(params)};
  workshop.outbox.send(link::Type::kQuestion, slot, question, params);
  workshop.watch_link();
  return workshop.waiting_room.await_answer(slot);
}

}  // namespace jobmill::runner
