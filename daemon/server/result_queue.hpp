// A connection's result queue: the places that its calls hold, and the replies that wait to be
// sent. Each call takes its place when it is read, so a reply never has to wait for room.
#pragma once

#include <deque>
#include <map>

#include "protocol/replies.hpp"

namespace jobmill::server {

class ResultQueue {
 public:
  explicit ResultQueue(ByteBuffer& output) : output_(output) {}

  void take_place() { ++unanswered_; }
  std::size_t places_taken() const { return unanswered_ + unsent_; }

  // Counting the replies that wait for the rest of their batch.
  std::size_t bytes() const { return output_.size() + gathered_bytes_; }

  // `write` is given the buffer for the reply.
  template <typename Write>
  void answer(std::uint32_t batch, Write&& write) {
    if (batch == 0) {
      write(output_);
      output_.append("\n");
      note_answers(1);
      return;
    }
    Gathering& gathering = batches_.at(batch);
    const std::size_t before = gathering.text.size();
    gathering.text.append(gathering.answers++ == 0 ? "[" : ",");
    write(gathering.text);
    gathered_bytes_ += gathering.text.size() - before;
    release(batch);
  }

  // A batch is sent when each hold on it has been released: one from here, and one for each call.
  std::uint32_t open_batch();
  void hold(std::uint32_t batch) { ++batches_.at(batch).holds; }
  void release(std::uint32_t batch);

  // Frees the places of the replies that the socket has taken.
  void note_sent(std::size_t bytes);

 private:
  struct Gathering {
    ByteBuffer text;
    std::size_t holds = 1;
    std::size_t answers = 0;
  };

  struct Mark {
    std::uint64_t end;  // in all the bytes ever written
    std::size_t answers;
  };

  void note_answers(std::size_t count) {
    unanswered_ -= count;
    unsent_ += count;
    unmarked_ += count;
  }

  ByteBuffer& output_;
  std::size_t unanswered_ = 0;
  std::size_t unsent_ = 0;
  std::size_t unmarked_ = 0;
  std::uint64_t sent_bytes_ = 0;
  std::deque<Mark> marks_;
  std::map<std::uint32_t, Gathering> batches_;
  std::uint32_t last_batch_ = 0;
  std::size_t gathered_bytes_ = 0;
};

}  // namespace jobmill::server
