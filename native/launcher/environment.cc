#include "launcher/environment.h"

extern char** environ;

namespace isometer {

std::vector<char*> null_terminated(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Environment::Environment() {
  for (char** entry = environ; *entry; entry++) entries_.emplace_back(*entry);
}

void Environment::replace(std::vector<std::string> entries) {
  entries_ = std::move(entries);
  positions_.clear();
  indexed_ = 0;
}

void Environment::set(const std::string& name, const std::string& value) {
  for (; indexed_ < entries_.size(); indexed_++) {
    const std::string& entry = entries_[indexed_];
    positions_.try_emplace(entry.substr(0, entry.find('=')), indexed_);
  }
  auto found = positions_.find(name);
  (found == positions_.end() ? entries_.emplace_back() : entries_[found->second]) = name + "=" + value;
}

}  // namespace isometer
