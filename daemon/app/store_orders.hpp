// --restore and --accept-loss, for an operator who may be root while the store is another user's.
#pragma once

#include <string>

namespace jobmill::app {

// Each acts as the owner of the state folder, for good, and gives a sentence on what it did.
std::string restore_as_owner(const std::string& state_dir, const std::string& file);
std::string accept_loss_as_owner(const std::string& state_dir);

}  // namespace jobmill::app
