// The program that pmp sends to a board through gdbserver. It samples with the same code as pmp attach, and leaves
// unwinding, names and reports to pmp.

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <thread>

#include "agent/own_file.h"
#include "agent/reporter.h"
#include "base/error.h"
#include "capture/local/local_target.h"
#include "capture/local/scheduling.h"
#include "capture/sampling_loop.h"
#include "ptrace/access.h"

namespace pmp::agent {
namespace {

/// Beyond this, samples count as lost. The rate is lowered long before.
constexpr size_t kMostQueuedBytes = 2 << 20;

/// With the usual 8 MiB for each thread, a 32-bit board would run out of addresses.
void use_small_thread_stacks() {
  constexpr size_t kStackSize = 256 << 10;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

/// The first is Start. Empty if pmp has gone before it could send any.
std::vector<Command> first_commands(ChannelFile& channel) {
  constexpr Nanos kPatience = 5 * kSecond;
  std::vector<Command> commands;
  for (RoundTimer timer; (commands = channel.receive()).empty() && channel.silence() < kPatience;) {
    channel.send("");
    std::this_thread::sleep_for(std::chrono::nanoseconds(timer.next(50 * kMillisecond)));
  }
  return commands;
}

std::unique_ptr<Target> open_target(LocalOptions local, const Start& start, CaptureQueue& queue) {
  try {
    return open_local_target(std::move(local), start.capture, queue);
  } catch (const PermissionError& error) {
    fail("{} (there, it is gdbserver that needs these rights)", error.what());
  }
}

void sample(const Start& start, Reporter& reporter, CaptureQueue& queue, Control& control) {
  if (start.link.byte_time > 0 && start.checksum != check_value(read_file("/proc/self/exe").value_or("")))
    fail("the line has damaged the agent's file; try again, perhaps with a lower --baud");
  LocalOptions local{start.choice, nullptr, [&control] { return control.quits > 0; }, getppid()};
  if (!start.choice.command.empty()) {
    // gdbserver is often real-time, and then so is the agent.
    keep_priority_from_children();
    local.launched =
        std::make_unique<LaunchedProgram>(start.choice.command, LaunchedProgram::Options{start.choice.keep});
  }
  LaunchedProgram* launched = local.launched.get();
  const std::unique_ptr<Target> target = open_target(std::move(local), start, queue);
  target->keep_out_of_the_way(reporter.thread());
  reporter.report_opened(*target);
  start.capture.once ? sample_once(*target, queue) : sample_until_done(*target, queue, start.sampling, control);
  // If pmp has only lost its link, it may come back for the program.
  if (launched != nullptr && reporter.has_lost_host()) launched->leave_running();
}

void serve(ChannelFile& channel, std::vector<Command> commands) {
  const Start start = std::get<Start>(commands[0]);
  Control& control = quit_on_any_signal();
  CaptureQueue queue(start.samples, kMostQueuedBytes);
  Reporter reporter(channel, start.link, std::move(commands), queue, control);
  try {
    sample(start, reporter, queue, control);
  } catch (const std::exception& error) {
    queue.set(fact::kFailure, error.what());
  }
  reporter.report_finished();
  reporter.wait_for_quit();
}

}  // namespace
}  // namespace pmp::agent

int main() {
  using namespace pmp::agent;
  try {
    const std::string directory = remove_own_file();
    ChannelFile channel(directory);
    prctl(PR_SET_NAME, "pmp-agent");
    use_small_thread_stacks();
    remove_stale_uploads(directory);
    if (std::vector<Command> commands = first_commands(channel); !commands.empty()) serve(channel, std::move(commands));
    return 0;
  } catch (const std::exception& error) {
    complain(error.what());
    return 1;
  }
}
