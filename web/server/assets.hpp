// The files that are built into the program.
#pragma once

#include <string>
#include <string_view>

namespace jobmill::web {

struct Asset {
  std::string_view path;
  std::string_view type;
  std::string_view content;
  std::string_view compressed;  // with gzip, or empty
};

const Asset* find_asset(std::string_view path);

// The JSON Schemas of the methods' results.
std::string_view result_schemas();

}  // namespace jobmill::web
