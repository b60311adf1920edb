#include "capture/control.h"

#include <pthread.h>
#include <unistd.h>

#include <initializer_list>

namespace pmp {
namespace {

Control& the_control() {
  static constinit Control control;
  return control;
}

void request_quit(int /*signal*/) { ++the_control().quits; }
void toggle_pause(int /*signal*/) { the_control().paused = !the_control().paused; }
void request_suspend(int /*signal*/) { the_control().suspend = true; }
/// Unlike SIG_IGN, a handler is not passed on to a program that pmp starts.
void do_nothing(int /*signal*/) {}

void set_handler(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

/// A signal that pmp was started to ignore, as by nohup, stays ignored.
void set_handler_unless_ignored(int signal, void (*handler)(int)) {
  struct sigaction before {};
  sigaction(signal, nullptr, &before);
  if (before.sa_handler != SIG_IGN) set_handler(signal, handler);
}

}  // namespace

Control& control_by_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) set_handler(signal, request_quit);
  set_handler_unless_ignored(SIGHUP, request_quit);
  set_handler(SIGUSR1, toggle_pause);
  set_handler(SIGTSTP, request_suspend);
  for (const int signal : {SIGPIPE, SIGXFSZ}) set_handler_unless_ignored(signal, do_nothing);
  return the_control();
}

Control& quit_on_any_signal() {
  control_by_signals();
  for (const int signal : {SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGIO, SIGPWR, SIGABRT, SIGSYS})
    set_handler_unless_ignored(signal, request_quit);
#ifdef SIGSTKFLT
  set_handler_unless_ignored(SIGSTKFLT, request_quit);
#endif
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) set_handler_unless_ignored(signal, request_quit);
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
