#pragma once

#include <string>
#include <string_view>
#include <vector>

// A shell drops variables with odd names, adds some and reorders the rest. These carry the environment that
// it was given across its exec, as a description that is much shorter than a copy, which might not fit beside
// the original.
namespace isometer {

// In a child of the shell. The description is lines of letters, digits and `_,=`, so it needs no quoting. It
// is empty if the shell's environment cannot be read.
std::string describe_shell_environ();

// In the program that the shell execs. Takes the description's lines, joined.
std::vector<std::string> rebuild_shell_environ(std::string_view description);

}  // namespace isometer
