// The bpf(2) commands for maps and for the programs of raw tracepoints. Each throws a SystemError.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "os/unique_fd.h"

namespace isometer::bpf {

// One value, which can be mapped.
UniqueFd create_shared_value(const char* name, uint32_t value_bytes);
// One value that never changes, as the verifier requires of a format.
UniqueFd create_constant(const char* name, std::span<const char> value);
// Entries take memory as they are added.
UniqueFd create_hash_map(const char* name, uint32_t key_bytes, uint32_t value_bytes, uint32_t most_entries);
UniqueFd create_per_cpu_array(const char* name, uint32_t value_bytes, uint32_t entries);
// The size is a power of two, and at least a page.
UniqueFd create_ring(const char* name, uint32_t bytes);

// It is no error if the map has no such key.
void delete_entry(int map, const void* key);

// Every value of a hash map, one after another.
std::vector<uint64_t> read_values(int map, uint32_t key_bytes, uint32_t value_bytes);

// The kernel wants a type for each function of a program that has several.
UniqueFd load_function_types();

// `functions` holds the index of the first instruction of each, in order. The last is a global function from
// one number to another, which the verifier checks once and not at each call. A program of one function gives
// none.
UniqueFd load_program(const char* name, std::span<const std::byte> code,
                      std::span<const uint32_t> functions = {}, int function_types = 0);

// The program stays attached until the result is closed.
UniqueFd attach_program(int program, const char* tracepoint);

// Runs a program on this thread, and gives what it returned.
uint32_t run_program(int program, uint64_t argument);

// How often the kernel skipped a program because it had been interrupted on the same CPU.
uint64_t count_skipped_runs(int program);

}  // namespace isometer::bpf
