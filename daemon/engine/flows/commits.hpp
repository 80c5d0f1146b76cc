// What follows when a batch comes back from the store. A job is acknowledged, started and shown as
// ended only after the commit that says so.
#pragma once

#include "flows/attempts.hpp"

namespace jobmill::engine {

class Commits {
 public:
  Commits(Parts& parts, Outcomes& outcomes, Waiting& waiting, Attempts& attempts)
      : parts_(parts), outcomes_(outcomes), waiting_(waiting), attempts_(attempts) {}

  Batch take_batch();
  void committed(const Batch& batch);
  void failed(Batch batch, const std::string& cause);

 private:
  static void forget_stored_errors(Job& job, const Record& stored);
  void announce_output(const Batch& batch);
  Job& job_in_batch(Serial serial);

  Parts& parts_;
  Outcomes& outcomes_;
  Waiting& waiting_;
  Attempts& attempts_;
};

}  // namespace jobmill::engine
