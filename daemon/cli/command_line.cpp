#include "cli/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output.hpp"

namespace jobmill::cli {

CommandLine::CommandLine(Words words, std::string help_heading)
    : words_(std::move(words)),
      help_heading_(std::move(help_heading)),
      app_(std::make_unique<CLI::App>()) {
  // The other words are taken as extras, since CLI11 would split a positional such as [a,b].
  app_->allow_extras();
  app_->set_help_flag(all_names_.emplace_back("-h,--help"), "Show this help");
  option("--socket", "PATH", "The daemon's socket", socket_);
  flag("--json", "Print JSON as the socket gives it", json_);
}

CommandLine::~CommandLine() = default;

void CommandLine::flag(const char* names, const char* help, bool& target) {
  flag(names, help, [&target] { target = true; });
}

void CommandLine::flag(const char* names, const char* help, const std::function<void()>& on_set) {
  if (note_names(names)) app_->add_flag_callback(names, on_set, help)->group(group_);
}

void CommandLine::option(const char* names, const char* value_name, const char* help,
                         std::string& target) {
  option(names, value_name, help, [&target](const std::string& value) { target = value; });
}

void CommandLine::option(const char* names, const char* value_name, const char* help,
                         const Setter& set) {
  if (!note_names(names)) return;
  const CLI::callback_t set_each = [names, set](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) set(value);
    } catch (const std::exception& error) {
      throw Error(std::string(split(names, ',').back()) + ": " + error.what());
    }
    return true;
  };
  app_->add_option(names, set_each, help)->take_all()->type_name(value_name)->group(group_);
}

// True if the words may need the option. Declaring all to CLI11 takes a tenth of a whole call.
bool CommandLine::note_names(const char* names) {
  all_names_.push_back(names);
  return std::ranges::any_of(words_, [names](std::string_view word) {
    if (!word.starts_with("--")) return word.starts_with('-');  // short ones can be run together
    const std::string_view name = word.substr(0, word.find('='));
    return name == "--help" || (name != "--" && std::string_view(names).find(name) != name.npos);
  });
}

Words CommandLine::parse(std::size_t most_words) {
  Words rest;
  Words words = parse_with_program(rest);
  words.insert(words.end(), rest.begin(), rest.end());
  if (words.size() > most_words) throw Error("did not expect " + quoted_name(words[most_words]));
  return words;
}

Words CommandLine::parse_until_first_word() {
  app_->prefix_command();
  Words words = leftovers();
  if (words.empty()) return words;
  if (words.front() == "--") return {words.begin() + 1, words.end()};
  refuse_if_option(words.front());
  return words;
}

Words CommandLine::parse_with_program(Words& program) {
  Words words = leftovers();
  if (const auto mark = std::ranges::find(words, "--"); mark != words.end()) {
    program.assign(mark + 1, words.end());
    words.erase(mark, words.end());
  }
  for (const std::string& word : words) refuse_if_option(word);
  return words;
}

Words CommandLine::leftovers() {
  constexpr std::size_t kNameColumns = 28;
  // CLI11 would take the next word for the value, as in --tag=$UNSET.
  for (const std::string& word :
       std::ranges::subrange(words_.begin(), std::ranges::find(words_, "--"))) {
    if (!word.starts_with("--") || word.find('=') != word.size() - 1) continue;
    if (app_->get_option_no_throw(word.substr(0, word.size() - 1)) != nullptr) {
      throw Error(quoted_name(word) + " needs a value");
    }
  }
  try {
    app_->parse(Words(words_.rbegin(), words_.rend()));
  } catch (const CLI::CallForHelp&) {
    CLI::Formatter formatter;
    formatter.column_width(kNameColumns);
    print(Stream::kOut, help_heading_ + formatter.make_groups(app_.get(), {}));
    throw HelpShown();
  } catch (const CLI::ParseError& error) {
    throw Error(error.what());
  }
  return app_->remaining();
}

void CommandLine::refuse_if_option(const std::string& word) const {
  if (word.size() < 2 || word.front() != '-') return;
  Words known;
  for (const char* names : all_names_) {
    for (const std::string_view name : split(names, ',')) {
      if (name.starts_with("--")) known.emplace_back(name);
    }
  }
  const std::string name = word.substr(0, word.find('='));
  throw Error("unknown option " + quoted_name(name) + suggestion(name, known));
}

}  // namespace jobmill::cli
