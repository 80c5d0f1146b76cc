#include "server/result_queue.hpp"

namespace jobmill::server {

std::uint32_t ResultQueue::open_batch() {
  do {
    ++last_batch_;
  } while (last_batch_ == 0 || !batches_.try_emplace(last_batch_).second);
  return last_batch_;
}

void ResultQueue::release(std::uint32_t batch) {
  const auto found = batches_.find(batch);
  const Gathering& gathering = found->second;
  if (--found->second.holds > 0) return;
  if (gathering.answers > 0) output_.append(gathering.text.view(), "]\n");
  note_answers(gathering.answers);
  gathered_bytes_ -= gathering.text.size();
  batches_.erase(found);
}

void ResultQueue::note_sent(std::size_t bytes) {
  sent_bytes_ += bytes;
  if (output_.empty()) {
    unsent_ = unmarked_ = 0;
    if (!marks_.empty()) marks_.clear();
    return;
  }
  if (unmarked_ > 0) marks_.push_back({sent_bytes_ + output_.size(), std::exchange(unmarked_, 0)});
  for (; !marks_.empty() && marks_.front().end <= sent_bytes_; marks_.pop_front()) {
    unsent_ -= marks_.front().answers;
  }
}

}  // namespace jobmill::server
