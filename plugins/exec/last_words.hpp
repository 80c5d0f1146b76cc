// The end of what a program wrote to stderr, for the message of its failure.
#pragma once

#include <string>

namespace jobmill::exec {

class LastWords {
 public:
  void add(std::string_view bytes);

  // The last line, which is where programs put the cause. Empty if there is none.
  std::string last_line() const;
  // The last few lines in their order, or nothing if last_line() says it all.
  std::string context() const;

 private:
  std::string kept_;
};

}  // namespace jobmill::exec
