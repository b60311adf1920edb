#pragma once

#include "linux/syscalls.h"

// What a stop does to each system call, declared once for all CPUs. A call that is not here is unknown, and so unsafe.
// That is so on purpose for ioctl, open, mount and others whose behaviour is up to a driver or a file system.
// tests/programs/each_call.c checks each kind against the running kernel.

namespace pmp::syscall_effects {

using Form = Syscall::Form;

struct Group {
  StopEffect effect;
  Form form;
  std::string_view names;
};

constexpr auto kGroups = std::to_array<Group>({
    {StopEffect::restart, Form::plain,
     "tee vmsplice select _newselect pselect6 pselect6_time64 ppoll ppoll_time64 pause sigsuspend rt_sigsuspend wait4 "
     "waitid "
     "waitpid flock fcntl fcntl64 msgrcv msgsnd mq_timedreceive mq_timedreceive_time64 mq_timedsend "
     "mq_timedsend_time64 futex_waitv fork vfork clone clone3 execve execveat"},
    {StopEffect::restart_syscall, Form::plain, "nanosleep restart_syscall futex_wait"},
    {StopEffect::restart_syscall, Form::poll, "poll"},
    {StopEffect::restart_syscall, Form::futex, "futex futex_time64"},
    {StopEffect::restart_syscall, Form::clock_nanosleep, "clock_nanosleep clock_nanosleep_time64"},
    // Calls on sockets fail only if the socket has a timeout, which pmp can't see.
    {StopEffect::eintr, Form::plain,
     "epoll_wait epoll_pwait epoll_pwait2 rt_sigtimedwait rt_sigtimedwait_time64 semop semtimedop semtimedop_time64 "
     "accept accept4 connect"},
    {StopEffect::short_count, Form::read, "read pread64"},
    {StopEffect::short_count, Form::readv, "readv preadv preadv2"},
    {StopEffect::short_count, Form::write, "write pwrite64"},
    {StopEffect::short_count, Form::writev, "writev pwritev pwritev2"},
    {StopEffect::short_count, Form::recv, "recv recvfrom"},
    {StopEffect::short_count, Form::recvmsg, "recvmsg"},
    {StopEffect::short_count, Form::recvmmsg, "recvmmsg recvmmsg_time64"},
    {StopEffect::short_count, Form::send, "send sendto"},
    {StopEffect::short_count, Form::sendmsg, "sendmsg"},
    {StopEffect::short_count, Form::sendmmsg, "sendmmsg"},
    {StopEffect::short_count, Form::sendfile, "sendfile sendfile64"},
    {StopEffect::short_count, Form::splice, "splice copy_file_range"},
    {StopEffect::short_count, Form::getrandom, "getrandom"},
    {StopEffect::short_count, Form::io_getevents, "io_getevents io_pgetevents io_pgetevents_time64"},
    {StopEffect::short_count, Form::io_uring_enter, "io_uring_enter"},
    {StopEffect::unknown, Form::socketcall, "socketcall"},
    {StopEffect::unknown, Form::ipc, "ipc"},
    // These look only for signals that kill. getdents can return fewer entries, but never promises more than one.
    {StopEffect::none, Form::plain,
     "_llseek access adjtimex alarm arch_prctl arm_fadvise64_64 bind brk cacheflush cachestat capget capset chdir "
     "chmod chown chown32 chroot clock_adjtime clock_adjtime64 clock_getres clock_getres_time64 clock_gettime "
     "clock_gettime64 clock_settime clock_settime64 close close_range dup dup2 dup3 epoll_create epoll_create1 "
     "epoll_ctl eventfd eventfd2 exit exit_group faccessat faccessat2 fadvise64 fadvise64_64 fanotify_init "
     "fanotify_mark fchdir fchmod fchmodat fchmodat2 fchown fchown32 fchownat fdatasync fgetxattr flistxattr "
     "fremovexattr fsetxattr fstat fstat64 fstatat64 fstatfs fstatfs64 fsync ftruncate ftruncate64 futex_requeue "
     "futex_wake futimesat get_mempolicy get_robust_list get_thread_area get_tls getcpu getcwd getdents getdents64 "
     "getegid getegid32 geteuid geteuid32 getgid getgid32 getgroups getgroups32 getitimer getpeername getpgid "
     "getpgrp getpid getppid getpriority getresgid getresgid32 getresuid getresuid32 getrlimit getrusage getsid "
     "getsockname gettid gettimeofday getuid getuid32 getxattr inotify_add_watch inotify_init inotify_init1 "
     "inotify_rm_watch io_cancel io_setup io_uring_setup ioperm iopl ioprio_get ioprio_set kcmp kill "
     "landlock_add_rule landlock_create_ruleset landlock_restrict_self lchown lchown32 lgetxattr link linkat listen "
     "listmount listxattr llistxattr lremovexattr lseek lsetxattr lsm_get_self_attr lsm_list_modules "
     "lsm_set_self_attr lstat lstat64 madvise map_shadow_stack membarrier memfd_create memfd_secret mincore mkdir "
     "mkdirat mknod mknodat mlock mlock2 mlockall mmap mmap2 modify_ldt mount_setattr move_mount mprotect "
     "mq_getsetattr mq_notify mq_open mq_unlink mremap mseal msgctl msgget msync munlock munlockall munmap "
     "name_to_handle_at newfstatat nice oldfstat oldlstat oldolduname oldstat olduname open_tree pciconfig_iobase "
     "pciconfig_read pciconfig_write personality pidfd_getfd pidfd_open pidfd_send_signal pipe pipe2 pivot_root "
     "pkey_alloc pkey_free pkey_mprotect prctl prlimit64 process_vm_readv process_vm_writev readahead readdir "
     "readlink readlinkat remap_file_pages removexattr rename renameat renameat2 riscv_flush_icache rmdir rseq "
     "rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_tgsigqueueinfo "
     "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
     "sched_getscheduler sched_rr_get_interval sched_rr_get_interval_time64 sched_setaffinity sched_setattr "
     "sched_setparam sched_setscheduler sched_yield seccomp semctl semget set_mempolicy set_mempolicy_home_node "
     "set_robust_list set_thread_area set_tid_address set_tls setdomainname setfsgid setfsgid32 setfsuid setfsuid32 "
     "setgid setgid32 setgroups setgroups32 sethostname setitimer setns setpgid setpriority setregid setregid32 "
     "setresgid setresgid32 setresuid setresuid32 setreuid setreuid32 setrlimit setsid settimeofday setuid setuid32 "
     "setxattr sgetmask shmat shmctl shmdt shmget shutdown sigaction sigaltstack signal signalfd signalfd4 "
     "sigpending sigprocmask sigreturn socket socketpair ssetmask stat stat64 statfs statfs64 statmount statx stime "
     "symlink symlinkat sync sync_file_range sync_file_range2 syncfs sysfs sysinfo tgkill time timer_create "
     "timer_delete timer_getoverrun timer_gettime timer_gettime64 timer_settime timer_settime64 timerfd_create "
     "timerfd_gettime timerfd_gettime64 timerfd_settime timerfd_settime64 times tkill ugetrlimit umask uname unlink "
     "unlinkat unshare userfaultfd ustat utime utimensat utimensat_time64 utimes vhangup"},
});

}  // namespace pmp::syscall_effects
