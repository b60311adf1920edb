#include "pmp/held_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "pmp/terminal.h"

namespace pmp {
namespace {

/// Points a standard stream elsewhere for as long as it lives, if that is a terminal.
class Diversion {
 public:
  Diversion(int stream, const Fd& to) : stream_(stream) {
    if (isatty(stream) == 0) return;
    original_ = Fd(fcntl(stream, F_DUPFD_CLOEXEC, 0));
    if (original_) dup2(to.get(), stream);
  }
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion() {
    if (original_) dup2(original_.get(), stream_);
  }

 private:
  int stream_;
  Fd original_;
};

}  // namespace

void HeldOutput::divert_during(const std::function<void()>& launch) {
  path_ = fmt::format("{}/pmp-output-XXXXXX", environment("TMPDIR", "/tmp"));
  file_ = Fd(mkostemp(path_.data(), O_CLOEXEC | O_APPEND));
  if (!file_) fail("cannot keep the program's output in {}: {}; set TMPDIR", directory_name(path_), errno_text(errno));
  if (!program_stays_) unlink(path_.c_str());
  const Diversion input(STDIN_FILENO, Fd::open("/dev/null"));
  const Diversion output(STDOUT_FILENO, file_);
  const Diversion errors(STDERR_FILENO, file_);
  launch();
}

HeldOutput::~HeldOutput() {
  constexpr uint64_t kBlock = 1 << 16;
  if (!file_) return;
  const uint64_t size = file_.size().value_or(0);
  FILE* terminal = isatty(STDERR_FILENO) != 0 ? stderr : stdout;
  for (uint64_t at = 0; at < size; at += kBlock) {
    const Bytes block = file_.read_at(at, kBlock);
    std::fwrite(block.data(), 1, block.size(), terminal);
  }
  std::fflush(terminal);
  if (program_stays_) tell("the program goes on writing to " + path_);
}

}  // namespace pmp
