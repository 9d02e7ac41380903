#pragma once

#include <functional>

namespace isometer {

// Starts a detached thread with every signal blocked, so that the host's handlers never run on it.
void start_thread(const char* name, std::function<void()> body);

// Runs `job`, which must not throw, on one of our own threads. A few serve any burst; one more starts
// whenever all are stuck, so a hung call stalls only itself. Nothing joins them, so the process can exit.
void submit_job(std::function<void()> job);

}  // namespace isometer
