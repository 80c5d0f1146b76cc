// What all load drivers share. A driver takes name=value arguments, does one timed run, checks
// its results, and prints one JSON object of numbers. It fails with a message if a check does.
#pragma once

#include <cstdio>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace bench {

using jobmill::Clock;
using jobmill::Instant;
using Figures = std::map<std::string, double>;

class Options {
 public:
  explicit Options(std::span<char*> arguments) {
    for (const std::string_view argument : arguments) {
      const std::size_t equals = argument.find('=');
      values_.emplace(argument.substr(0, equals), argument.substr(equals + 1));
    }
  }

  std::string text(const std::string& name, const std::string& otherwise = "") const {
    return values_.contains(name) ? values_.at(name) : otherwise;
  }
  std::size_t count(const std::string& name, std::size_t otherwise = 0) const {
    return values_.contains(name) ? std::stoul(values_.at(name)) : otherwise;
  }

 private:
  std::map<std::string, std::string> values_;
};

inline void require(bool condition, std::string_view problem, std::string_view detail = "") {
  if (condition) return;
  throw std::runtime_error(std::string(problem) + " " + std::string(detail.substr(0, 300)));
}

inline double seconds_since(Instant start) { return jobmill::to_seconds(Clock::now() - start); }

inline int drive(int argc, char** argv, Figures (*run)(const Options&)) {
  try {
    const char* separator = "{";
    for (const auto& [name, value] : run(Options(std::span(argv, argc).subspan(1)))) {
      std::printf("%s\"%s\": %.9g", separator, name.c_str(), value);
      separator = ", ";
    }
    std::puts("}");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
  }
}

}  // namespace bench
