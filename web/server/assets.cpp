#include "web/assets.hpp"

#include <algorithm>
#include <array>

// Defines the function `name`, which gives the file's bytes. A compiler cache does not see the
// file, and so passes this one by.
#define JOBMILL_EMBED(name, file)                                               \
  asm(".pushsection .rodata\n"                                                  \
      "jobmill_" #name "_begin: .incbin \"" file                                \
      "\"\n"                                                                    \
      "jobmill_" #name                                                          \
      "_end:\n"                                                                 \
      ".popsection");                                                           \
  extern "C" [[gnu::visibility("hidden")]] const char jobmill_##name##_begin[]; \
  extern "C" [[gnu::visibility("hidden")]] const char jobmill_##name##_end[];   \
  static std::string_view name() { return {jobmill_##name##_begin, jobmill_##name##_end}; }

JOBMILL_EMBED(schemas, JOBMILL_SCHEMAS)

#ifdef JOBMILL_PAGES
JOBMILL_EMBED(page, JOBMILL_PAGES "index.html")
JOBMILL_EMBED(icon, JOBMILL_PAGES "icon.svg")
JOBMILL_EMBED(script, JOBMILL_PAGES "app.js")
JOBMILL_EMBED(small_script, JOBMILL_PAGES "app.js.gz")
JOBMILL_EMBED(style, JOBMILL_PAGES "app.css")
JOBMILL_EMBED(small_style, JOBMILL_PAGES "app.css.gz")
#endif

namespace jobmill::web {

const Asset* find_asset(std::string_view path) {
  static const auto kAssets = std::to_array<Asset>({
#ifdef JOBMILL_PAGES
      {"/", "text/html; charset=utf-8", page()},
      {"/icon.svg", "image/svg+xml", icon()},
      {"/app.js", "text/javascript; charset=utf-8", script(), small_script()},
      {"/app.css", "text/css; charset=utf-8", style(), small_style()},
#else
      {"/", "text/plain; charset=utf-8",
       "This build has no dashboard. /openapi.json has the API.\n"},
#endif
  });
  const auto* const found = std::ranges::find(kAssets, path, &Asset::path);
  return found != kAssets.end() ? found : nullptr;
}

std::string_view result_schemas() { return schemas(); }

}  // namespace jobmill::web
