// How `map` turns a line into a job.
#pragma once

#include <functional>

#include "cli/command_line.hpp"
#include "cli/object_text.hpp"
#include "cli/program_template.hpp"

namespace jobmill::cli {

// Writes the arguments for a line as JSON, or throws std::invalid_argument.
using ArgumentMaker = std::function<void(std::string_view line, std::string& arguments)>;

// The line is the arguments. `constants` fill in the keys that it lacks.
ArgumentMaker from_json_lines(const ObjectText& constants);

// The line is the value of `key`.
ArgumentMaker from_plain_lines(const std::string& key, const ObjectText& constants);

// The line fills the program's placeholders.
ArgumentMaker from_program(const ProgramTemplate& program);

// In place of arguments, this writes the command as one would type it.
ArgumentMaker as_typed(const ProgramTemplate& program);

// A name-based UUID, so that the same work under the same tag is always the same job.
std::string derived_request_id(std::string_view tag, std::string_view task,
                               std::string_view arguments);

}  // namespace jobmill::cli
