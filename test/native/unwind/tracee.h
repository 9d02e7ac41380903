#pragma once

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>

#include "unwind/unwinder.h"

namespace isometer {

// A program under ptrace, whose stack can be sampled at every instruction. It keeps its own list of the calls
// and signals that have not returned, which owes nothing to the unwinder.
class Tracee final : public CodeMap {
 public:
  // It stops at its first instruction.
  Tracee(const std::string& program, const char* scenario) {
    int ends[2];
    require(pipe2(ends, O_CLOEXEC) == 0, "pipe2");
    output_ = UniqueFd(ends[0]);
    UniqueFd input(ends[1]);
    tid_ = pid_ = fork();
    require(pid_ >= 0, "fork");
    if (pid_ == 0) {
      dup2(input.get(), STDOUT_FILENO);
      if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
        execle(program.c_str(), "workload", scenario, nullptr, nullptr);
      _exit(127);
    }
    wait();
    ptrace(PTRACE_SETOPTIONS, pid_, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE);
    memory_ = UniqueFd(open(("/proc/" + std::to_string(pid_) + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
    read_maps();
    read_registers();
  }

  ~Tracee() {
    kill(pid_, SIGKILL);
    if (tid_ != pid_) waitpid(tid_, nullptr, __WALL);
    waitpid(pid_, nullptr, __WALL);
  }

  // Runs to the workload's trap, and takes the callers from its backtrace().
  void run_to_trap() {
    if (resume(PTRACE_CONT) >> 16 == PTRACE_EVENT_CLONE) {
      unsigned long thread;
      ptrace(PTRACE_GETEVENTMSG, pid_, 0, &thread);
      ptrace(PTRACE_CONT, pid_, 0, 0);
      tid_ = thread;
      wait();
      resume(PTRACE_CONT);
    }
    read_maps();
    read_registers();
#if defined(__aarch64__)
    registers_.pc += 4;
    iovec bytes{&registers_, sizeof registers_};
    ptrace(PTRACE_SETREGSET, tid_, NT_PRSTATUS, &bytes);
#endif
    uint64_t frames[64];
    for (ssize_t left = read(output_.get(), frames, sizeof frames) / 8; left > 0; left--) {
      callers_.push_back({frames[left - 1], true, 0});
    }
  }

  void step() {
    uint64_t from = address(), stack = stack_pointer();
    bool is_call = is_at_call();
    int signal = WSTOPSIG(resume(PTRACE_SINGLESTEP));
    read_registers();
    if (signal != SIGTRAP) {
      require(signal == SIGUSR1, "the workload");
      callers_.push_back({from, false, stack});
      resume(PTRACE_SINGLESTEP, signal);
      read_registers();
      callers_.push_back({return_address(), false, stack_pointer()});
    } else if (is_call) {
      callers_.push_back({return_address(), true, stack});
    } else if (!callers_.empty() && address() == callers_.back().resumes_at &&
               stack_pointer() >= callers_.back().stack_pointer) {
      callers_.pop_back();
    }
  }

  size_t depth() const { return callers_.size(); }

  // What `unwind` should give.
  std::vector<uint64_t> true_stack() const {
    std::vector<uint64_t> stack{address()};
    for (size_t left = callers_.size(); left > 0; left--) {
      stack.push_back(callers_[left - 1].resumes_at - callers_[left - 1].is_call);
    }
    return stack;
  }

  StackEnd sample(std::vector<uint64_t>& addresses) {
    std::vector<uint64_t> registers = perf_registers();
    size_t length = std::max<ssize_t>(0, pread(memory_.get(), copy_.data(), copy_.size(), stack_pointer()));
    return unwind({registers, {copy_.data(), length}, length == copy_.size()}, *this, addresses);
  }

  CodeLocation locate(uint64_t place) override {
    auto found = mappings_.upper_bound(place);
    if (found == mappings_.end() || place < found->second.start) return {};
    Mapping& mapping = found->second;
    if (!mapping.file) return {true};
    return {true, mapping.frames.get(), *mapping.file->address_of(place - mapping.start + mapping.offset)};
  }

  // The file and the ELF address, as objdump shows it.
  std::string describe(uint64_t place) {
    CodeLocation location = locate(place);
    std::ostringstream text;
    text << (location.is_code ? mappings_.upper_bound(place)->second.name : "?") << '@' << std::hex
         << (location.call_frames ? location.elf_address : place);
    return text.str();
  }

 private:
  struct Caller {
    uint64_t resumes_at;
    bool is_call;
    uint64_t stack_pointer;
  };

  struct Mapping {
    uint64_t start = 0;
    uint64_t offset = 0;
    std::string name;
    std::shared_ptr<ElfFile> file;
    std::unique_ptr<CallFrames> frames;
  };

  static void require(bool condition, const std::string& what) {
    if (!condition) throw std::runtime_error(what + " failed");
  }

  int wait() {
    int status;
    require(waitpid(tid_, &status, __WALL) == tid_ && WIFSTOPPED(status), "tracing");
    return status;
  }

  int resume(decltype(PTRACE_CONT) request, long signal = 0) {
    require(ptrace(request, tid_, 0, signal) == 0, "ptrace");
    return wait();
  }

  void read_registers() {
    iovec bytes{&registers_, sizeof registers_};
    require(ptrace(PTRACE_GETREGSET, tid_, NT_PRSTATUS, &bytes) == 0, "ptrace");
  }

  uint64_t word_at(uint64_t place) const {
    uint64_t word = 0;
    require(pread(memory_.get(), &word, sizeof word, place) > 0, "reading memory");
    return word;
  }

  void read_maps() {
    std::ifstream maps("/proc/" + std::to_string(pid_) + "/maps");
    for (std::string line; std::getline(maps, line);) {
      Mapping mapping;
      uint64_t end;
      char dash;
      std::string permissions, device, inode;
      std::istringstream(line) >> std::hex >> mapping.start >> dash >> end >> permissions >> mapping.offset >>
          device >> inode >> mapping.name;
      if (permissions[2] != 'x') continue;
      if (mapping.name == "[vdso]") {
        std::string image(end - mapping.start, '\0');
        require(pread(memory_.get(), image.data(), image.size(), mapping.start) > 0, "reading the vDSO");
        mapping.file = ElfFile::from_image(image);
      } else if (mapping.name.starts_with('/')) {
        mapping.file = ElfFile::open(UniqueFd(open(mapping.name.c_str(), O_RDONLY | O_CLOEXEC)));
      }
      if (mapping.file) mapping.frames = std::make_unique<CallFrames>(mapping.file);
      mappings_[end] = std::move(mapping);
    }
  }

#if defined(__aarch64__)
  uint64_t address() const { return registers_.pc; }
  uint64_t stack_pointer() const { return registers_.sp; }
  uint64_t return_address() const { return registers_.regs[30]; }

  bool is_at_call() const {
    uint32_t word = word_at(address());
    return word >> 26 == 0x25 || word >> 10 == 0x358fc0;  // bl, blr
  }

  std::vector<uint64_t> perf_registers() const {
    std::vector<uint64_t> values(registers_.regs, registers_.regs + 31);
    values.insert(values.end(), {registers_.sp, registers_.pc});
    return values;
  }
#else
  uint64_t address() const { return registers_.rip; }
  uint64_t stack_pointer() const { return registers_.rsp; }
  uint64_t return_address() const { return word_at(registers_.rsp); }

  bool is_at_call() const {
    uint64_t code = word_at(address());
    while ((code & 0xf0) == 0x40 || (code & 0xfe) == 0x66 || (code & 0xff) == 0x3e) code >>= 8;  // Prefixes
    return (code & 0xff) == 0xe8 || (code & 0x38ff) == 0x10ff;
  }

  std::vector<uint64_t> perf_registers() const {
    const user_regs_struct& r = registers_;
    return {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
            r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
  }
#endif

  pid_t pid_;
  pid_t tid_;
  UniqueFd output_;
  UniqueFd memory_;
  user_regs_struct registers_;
  std::vector<Caller> callers_;
  std::vector<std::byte> copy_ = std::vector<std::byte>(65528);
  // By where they end.
  std::map<uint64_t, Mapping> mappings_;
};

}  // namespace isometer
