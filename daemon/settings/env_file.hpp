// Reads NAME=value lines as systemd reads an EnvironmentFile, and also takes `export`. Where
// systemd would skip a line, or where a shell would read it otherwise, the file is refused.
#pragma once

#include <map>
#include <string>

namespace jobmill::settings {

using Environment = std::map<std::string, std::string>;

bool is_variable_name(std::string_view name);

// Throws Error, which names the line but never shows it, since it may hold a secret.
Environment parse_env_file(std::string_view text, const std::string& file);

}  // namespace jobmill::settings
