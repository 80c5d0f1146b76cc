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

// Throws std::runtime_error if the file is incomplete, or open to other users' writing.
std::shared_ptr<const Image> read_image(const std::string& path);

// Changes whenever read_image() might give something else.
std::string fingerprint(const std::string& path);

}  // namespace jobmill::supervisor
