// Makes readable what a crashing process has noted of its stack.
#pragma once

#include <string>
#include <string_view>

namespace jobmill {

// What stands for the plugin's file in the lines that the process writes.
inline constexpr std::string_view kPluginInBacktrace = "plugin";

// Each line of `noted` has a mangled name, a space, a file, "+0x" and an offset. This demangles the
// names and folds repeats. A last line says which file the plugin was, for addr2line and gdb.
std::string readable_backtrace(std::string_view noted, const std::string& plugin_path,
                               const std::string& build_id);

// The GNU build ID of an ELF file, in hex. Empty if it has none.
std::string build_id_in(std::string_view content);

}  // namespace jobmill
