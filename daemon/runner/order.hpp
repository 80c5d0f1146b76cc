// What a kJob frame says. It refers to the frame's bytes.
#pragma once

#include <cmath>

#include "link/frames.hpp"
#include "link/table.hpp"
#include "pool/work.hpp"

namespace jobmill::runner {

struct Order {
  explicit Order(link::Frame& frame)
      : fields(frame.take<link::JobFields>()),
        request_id(frame.take_text()),
        cwd(frame.take_text()),
        prerequisites(frame.take_text()),
        args(frame.take_text()),
        terms(fields.has_terms != 0 ? frame.take<link::Terms>() : link::Terms()),
        shares(fields.has_terms != 0 ? frame.take_text() : std::string_view()),
        token(fields.has_terms != 0 ? frame.take_text() : std::string_view()) {}

  void describe(pool::Work& work) const {
    work.kind = fields.kind;
    work.priority = fields.priority;
    work.seat = fields.seat;
  }

  pool::Needs needs() const {
    if (fields.has_terms == 0) return {};
    return {static_cast<pool::Load>(std::ceil(terms.cores * pool::kWholeCore)), terms.memory};
  }

  link::JobFields fields;
  std::string_view request_id;
  std::string_view cwd;
  std::string_view prerequisites;
  std::string_view args;
  link::Terms terms;
  std::string_view shares;
  std::string_view token;  // the answer to Question::kToken, if it came with the job
};

// Whether a job must wait before it says more. A cancelled one is not made to.
inline bool is_held(std::uint32_t orders) {
  return (orders & (link::kHold | link::kCancel)) == link::kHold;
}

inline std::string_view cut_to_message(std::string_view text) {
  return text.substr(0, link::kMaxMessageBytes);
}

inline std::string describe_excess(std::string_view what, std::size_t bytes) {
  return std::string(what) + " has " + format_size(bytes) + ", and the limit is " +
         format_size(kMaxLineBytes);
}

inline std::string describe_long_question(std::string_view params) {
  return "a checkpoint or a child's arguments may have 1MiB, and not " + format_size(params.size());
}

}  // namespace jobmill::runner
