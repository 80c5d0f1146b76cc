#include "cli/map_jobs.hpp"

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/formats.hpp"

namespace jobmill::cli {
namespace {

void refuse_nul(std::string_view line) {
  if (line.contains('\0')) {
    throw std::invalid_argument("it holds a NUL byte; for NUL-separated input use -0");
  }
}

}  // namespace

ArgumentMaker from_json_lines(const ObjectText& constants) {
  return [constants](std::string_view line, std::string& arguments) {
    client::check_json(line);
    const JsonView given(trimmed(line));
    if (constants.empty()) {
      arguments = given.text();
    } else if (given.is_object()) {
      arguments = ObjectText(constants).merge(given).text();
    } else {
      throw std::invalid_argument("key=value can only add to a line that is a JSON object");
    }
  };
}

ArgumentMaker from_plain_lines(const std::string& key, const ObjectText& constants) {
  if (!constants[key].text().empty()) throw Error(quoted_name(key) + " is given twice");
  return [opening = constants.opening(key)](std::string_view line, std::string& arguments) {
    refuse_nul(line);
    arguments.assign(opening).append(json_bytes(line)).append("}");
  };
}

ArgumentMaker from_program(const ProgramTemplate& program) {
  return [program, number = std::size_t{0}](std::string_view line, std::string& arguments) mutable {
    refuse_nul(line);
    ObjectText object;
    for (const std::string& word : program.argv(line, ++number)) {
      object.append("argv", json_bytes(word));
    }
    arguments = object.text();
  };
}

ArgumentMaker as_typed(const ProgramTemplate& program) {
  return [program, number = std::size_t{0}](std::string_view line, std::string& command) mutable {
    refuse_nul(line);
    command = program.typed(line, ++number);
  };
}

std::string derived_request_id(std::string_view tag, std::string_view task,
                               std::string_view arguments) {
  // Changing this would make a later release submit finished work again.
  static constexpr boost::uuids::uuid kNamespace{{0x6a, 0x6f, 0x62, 0x6d, 0x69, 0x6c, 0x4c, 0x20,
                                                  0xad, 0x61, 0x70, 0x20, 0x69, 0x64, 0x73, 0x31}};
  std::string name(tag);
  name.append(1, '\0').append(task).append(1, '\0').append(arguments);
  return to_string(boost::uuids::name_generator_sha1(kNamespace)(name.data(), name.size()));
}

}  // namespace jobmill::cli
