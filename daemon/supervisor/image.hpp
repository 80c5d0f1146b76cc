// A private copy of a plugin file. Runners load the copy, so the file may change under them, and
// a runner that crashed comes back with the same code.
#pragma once

#include <memory>
#include <string>

#include "base/descriptor.hpp"

namespace jobmill::supervisor {

struct Image {
  Descriptor memory;
  std::string build;  // a short hash of the content
};

// One look at a plugin file. With neither an image nor an error, the file was as it is known.
struct Reading {
  std::string path;
  std::string fingerprint;
  std::shared_ptr<const Image> image;
  std::string error;

  bool is_news() const { return image != nullptr || !error.empty(); }
};

// It may have to ask the name service, so it is an errand.
Reading read_if_changed(const std::string& path, const std::string& known_fingerprint);

}  // namespace jobmill::supervisor
