#include "sampler/control.h"

#include <pthread.h>
#include <unistd.h>

#include <initializer_list>

namespace pmp {
namespace {

Control& the_control() {
  static constinit Control control;
  return control;
}

void on_signal(int signal) {
  Control& control = the_control();
  if (signal == SIGUSR1) {
    control.paused = !control.paused;
  } else if (signal == SIGTSTP) {
    control.suspend = true;
  } else if (signal != SIGPIPE && signal != SIGXFSZ) {
    ++control.quits;
  }
}

}  // namespace

Control& control_by_signals() {
  // Handlers, unlike ignored signals, are not passed on to a program that pmp starts.
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGTSTP, SIGPIPE, SIGXFSZ}) {
    struct sigaction before {};
    sigaction(signal, nullptr, &before);
    const bool left_ignored =
        before.sa_handler == SIG_IGN && (signal == SIGHUP || signal == SIGPIPE || signal == SIGXFSZ);
    if (!left_ignored) sigaction(signal, &action, nullptr);
  }
  return the_control();
}

void suspend_self() {
  constexpr int kPatienceMs = 2000;
  Control& control = the_control();
  control.suspending = true;
  for (int waited = 0; control.on_screen && waited < kPatienceMs; ++waited) usleep(1000);
  raise(SIGSTOP);
  control.suspending = false;
}

void block_signals_here() {
  // With TTOU blocked, a progress line from the background does not stop pmp while it holds a thread.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
}

}  // namespace pmp
