// A private copy of a plugin file. Runners load the copy, so the file may change under them, and
// a runner that crashed comes back with the same code. An application is not copied, but the links
// on the way to it are resolved once.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "settings/settings.hpp"
#include "supervisor/private_copy.hpp"

namespace jobmill::supervisor {

// Where a plugin comes from.
struct Source {
  std::string path;  // of its file, or of the module that is its application's entrance
  std::optional<settings::Python> python;

  bool is_application() const { return python && !python->module.empty(); }
};

struct Image {
  PrivateCopy copy;
  std::string build;     // a short hash of the content
  std::string build_id;  // the linker's, if it gave one
  Source source;         // with its interpreter found, and its folders resolved
};

// One look at a plugin. With neither an image nor an error, it was as it is known.
struct Reading {
  Source source;
  std::string fingerprint;
  std::shared_ptr<const Image> image;
  std::string error;

  bool is_news() const { return image != nullptr || !error.empty(); }
};

// It may have to ask the name service, so it is an errand.
Reading read_if_changed(const Source& source, const std::string& known_fingerprint);

}  // namespace jobmill::supervisor
