// Changes a job that is not running. A durable one then waits until the change is on disk, so that
// nothing that follows from it can come first.
#pragma once

#include "flows/attempts.hpp"
#include "flows/intake.hpp"

namespace jobmill::engine {

class Amending {
 public:
  Amending(Parts& parts, Admission& admission, Intake& intake, Attempts& attempts)
      : parts_(parts), admission_(admission), intake_(intake), attempts_(attempts) {}

  // As those of Engine.
  Amended amend(const Authority& authority, Job& job, const Amendment& amendment);
  std::optional<Amended> put_off(Job& job, std::string_view args, Duration debounce);

 private:
  JobPointer remake(const Job& job, std::optional<std::string_view> args, const Options& options);
  bool take_aside(Job& job);
  Amended replace(Job& job, JobPointer changed, std::optional<WallTime> due);

  Parts& parts_;
  Admission& admission_;
  Intake& intake_;
  Attempts& attempts_;
};

}  // namespace jobmill::engine
