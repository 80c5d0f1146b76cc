// The command of the suite `shapes`.
//   phases KIND AMOUNT [KIND AMOUNT]...
#include "phases.hpp"

int main(int count, char** arguments) {
  std::vector<bench::Phase> phases;
  for (int index = 1; index + 1 < count; index += 2) {
    phases.emplace_back(arguments[index], std::stoll(arguments[index + 1]));
  }
  bench::go_through(phases, [] { return false; });
}
