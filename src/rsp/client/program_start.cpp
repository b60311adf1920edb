#include "rsp/client/program_start.h"

#include "base/child.h"
#include "base/text.h"
#include "linux/proc_text.h"

namespace pmp {
namespace {

constexpr std::string_view kShell = "/bin/sh";
constexpr std::string_view kUseAgent = "add --stop agent, with which pmp starts the program itself";

bool has_file(HostFiles& files, std::string_view path) { return !files.read_start_now(std::string(path), 1).empty(); }

/// Each version of gdbserver splits and quotes arguments in its own way, and drops the connection if it can't start a
/// program. So it only ever starts a shell, whose script comes in the environment, in pieces that fit into a packet.
void run_script(NonStopSession& session, const std::string& script, int execs) {
  const size_t piece = session.files().chunk_size() - std::min<size_t>(session.files().chunk_size() / 2, 32);
  std::vector<std::string> names;
  for (size_t at = 0; at < script.size(); at += piece) {
    names.push_back(fmt::format("PMP_SCRIPT_{}", names.size()));
    session.link().send("QEnvironmentHexEncoded:" + to_hex(names.back() + "=" + script.substr(at, piece)));
  }
  // This must be one word without white space, which $IFS provides.
  const std::string word = fmt::format("PMP_SCRIPT=\"${}\";unset$IFS{};eval$IFS\"$PMP_SCRIPT\"", join(names, "$"),
                                       "\"\"" + join(names, "$IFS\"\""));
  session.start({std::string(kShell), "-c", word}, execs, "QEnvironmentReset");
}

/// The program that gives its child ordinary priority, if gdbserver's is real-time. Otherwise nothing.
std::string priority_tool(Stub& stub) {
  const auto own = TaskStat::parse(stub.files().read_now("/proc/self/stat"));
  if (!own || own->real_time_priority == 0) return "";
  for (const char* path : {"/usr/bin/chrt", "/bin/chrt", "/usr/sbin/chrt", "/sbin/chrt"}) {
    if (has_file(stub.files(), path)) return path;
  }
  fail("the program would inherit gdbserver's real-time priority, and the target has no chrt to undo that; {}",
       kUseAgent);
}

[[noreturn]] void fail_to_start(const std::string& program, std::optional<int> wait_status) {
  // As shells and chrt exit.
  constexpr int kNotExecutable = 126;
  constexpr int kNotFound = 127;
  const int code = wait_status ? exit_code_of(*wait_status) : 0;
  if (code == kNotFound) {
    fail(
        "cannot run {} on the target: it or its loader was not found; give its full path there, and check that it is "
        "built for that C library",
        program);
  }
  if (code == kNotExecutable) {
    fail("cannot run {} on the target; check that it is a program for that CPU, and make it executable with chmod +x",
         program);
  }
  fail("{} did not start on the target (the shell {}); see what gdbserver has printed", program,
       wait_status ? describe_wait_status(*wait_status) : "took longer than --timeout");
}

}  // namespace

void start_program(NonStopSession& session) {
  Stub& stub = session.stub();
  const std::vector<std::string>& command = stub.options().choice.command;
  if (session.pid() != 0) require_wanted_process(stub, session.pid());
  if (!stub.offers("QEnvironmentHexEncoded+") || !stub.offers("QStartupWithShell+") || !stub.offers("exec-events+"))
    fail_for_no_start(stub);
  stub.ask_to_stay();
  if (!has_file(stub.files(), kShell)) fail("the target has no {} to start the program with; {}", kShell, kUseAgent);
  const std::string chrt = priority_tool(stub);
  std::string script = chrt.empty() ? "exec" : fmt::format("exec {} -o 0", chrt);
  for (const std::string& word : command) script += " " + shell_quoted(word);
  run_script(session, script, chrt.empty() ? 1 : 2);
  if (!session.holds_new_program()) fail_to_start(command[0], session.wait_status());
}

void end_program(NonStopSession& session, const ChosenProcess& process) {
  Link& link = session.link();
  // A signal that gdbserver passes in goes to one thread, so a program that takes its signals in another would miss it.
  for (const std::string_view signal : {"TERM", "KILL"}) {
    if (!is_still_running(session.stub(), process)) return;
    run_script(session, fmt::format("kill -{} {}", signal, process.pid), 0);
    session.detach();
    for (const Nanos deadline = now() + Child::kUsualGrace;
         now() < deadline && is_still_running(session.stub(), process);) {
      link.poll(now() + 10 * kMillisecond);
    }
  }
}

}  // namespace pmp
