// How a task reaches its job and the daemon. Include <jobmill/task.hpp> to use it.
#pragma once

#include <cstddef>
#include <jobmill/abi.hpp>
#include <jobmill/errors.hpp>
#include <jobmill/json.hpp>

namespace jobmill::detail {

struct Answer {
  static void take(void* target, abi::Text given) {
    static_cast<Answer*>(target)->text = abi::view(given);
  }

  void check(abi::Reply reply) const {
    if (reply == abi::Reply::kRunEnds) throw RunEnds();  // NOLINT(bugprone-std-exception-baseclass)
    if (reply != abi::Reply::kDone) throw PermanentError(text);
  }

  std::string text;
};

struct Binding {
  void require_questions() const {
    if (offsetof(abi::Host, ask) < host->size && host->ask != nullptr) return;
    throw PermanentError("this release of Jobmill has no children and no checkpoints; upgrade it");
  }

  nlohmann::json ask(abi::Question question, std::string_view params = "{}") const {
    require_questions();
    Answer answer;
    answer.check(host->ask(job, question, abi::text(params), Answer::take, &answer));
    return parse(*host, answer.text);
  }

  const abi::Host* host = nullptr;
  abi::Job* job = nullptr;
};

}  // namespace jobmill::detail
