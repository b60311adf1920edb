#include "profile/known_libraries.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "base/text.h"

namespace pmp {
namespace {

/// `words` has a space before and after each.
bool is_among(std::string_view word, std::string_view words) {
  return !word.empty() && !contains(word, " ") && contains(words, " " + std::string(word) + " ");
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::string_view outermost_scope(std::string_view name) {
  return contains(name, "::") ? name.substr(0, name.find("::")) : "";
}

}  // namespace

std::string_view module_stem(std::string_view path) {
  std::string_view name = base_name(path);
  if (name.starts_with("lib")) name.remove_prefix(3);
  return name.substr(0, name.find_first_of(".-"));
}

bool is_runtime_module(std::string_view path) {
  if (path == "[vdso]" || path == "[unknown]" || base_name(path).starts_with("linux-")) return true;
  const std::string_view stem = module_stem(path);
  return contains(base_name(path), ".so") &&
         (is_among(stem,
                   " c m mvec ld ld64 dl rt pthread resolv util anl uClibc gcc_s stdc++ c++ c++abi unwind atomic gomp "
                   "omp gfortran std asan tsan ubsan lsan jemalloc mimalloc ") ||
          starts_with_any(stem, {"nss_", "tcmalloc", "clang_rt"}));
}

bool is_common_module(std::string_view path) {
  const std::string_view stem = module_stem(path);
  return is_among(stem,
                  " z zstd lzma lz4 bz2 ssl crypto gnutls sodium sqlite3 curl xml2 expat json jsoncpp yaml pcre pcre2 "
                  "glib gobject gio dbus systemd udev uv ev event protobuf grpc zmq mosquitto fmt spdlog ffi jpeg "
                  "png16 usb asound ") ||
         starts_with_any(stem, {"boost_", "Qt", "icu", "absl_", "mbed"});
}

bool is_system_path(std::string_view path) {
  return starts_with_any(path, {"/usr/lib", "/lib/", "/lib32/", "/lib64/", "/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/",
                                "/system/", "/apex/", "/nix/store/"});
}

bool is_library_source(std::string_view path) {
  // A cross compiler has its headers in /usr/TRIPLE/include, or in a sysroot anywhere.
  if (path.starts_with("/usr/") && contains(path, "/include/") && !path.starts_with("/usr/src/")) return true;
  const auto markers = {"/usr/include/",  "/include/c++/", "/lib/gcc/",         "/lib/clang/",       "/libgcc/",
                        "/libstdc++-v3/", "/sysdeps/",     "/newlib/",          "/picolibc/",        "/rustc/",
                        "/rust/deps/",    "/rustlib/src/", "/.cargo/registry/", "/.cargo/git/",      "/cargo/registry/",
                        "/go/pkg/mod/",   "/.conan/",      "/.conan2/",         "/vcpkg_installed/", "/CMSIS/"};
  return std::ranges::any_of(markers, [&](std::string_view marker) { return contains(path, marker); });
}

bool is_rtos_function(std::string_view name, std::string_view path) {
  // Zephyr's samples, and many users' applications, are in the same tree. Its build generates the system calls.
  const auto zephyr_parts = {
      "/zephyr/kernel/",           "/zephyr/arch/",     "/zephyr/soc/",      "/zephyr/drivers/",   "/zephyr/subsys/",
      "/zephyr/lib/os/",           "/zephyr/lib/libc/", "/zephyr/lib/heap/", "/zephyr/lib/utils/", "/include/zephyr/",
      "/zephyr/include/generated/"};
  const bool of_zephyr = std::ranges::any_of(zephyr_parts, [&](std::string_view part) { return contains(path, part); });
  // FreeRTOS's files have common names. Its functions begin with letters for their types, as in xQueueSend.
  const bool of_freertos =
      is_among(base_name(path),
               " tasks.c queue.c list.c timers.c event_groups.c stream_buffer.c port.c portasm.c portmacro.h portASM.S "
               "heap_1.c heap_2.c heap_3.c heap_4.c heap_5.c ") &&
      is_among(name.substr(0, name.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ")), " prv v x ux ul uc pv px pc e ");
  return of_zephyr || of_freertos || starts_with_any(name, {"_tx_", "_txe_", "__tx_"});
}

bool is_cpp_runtime_name(std::string_view name) {
  return is_among(outermost_scope(name), " std __gnu_cxx __cxxabiv1 __gnu_debug __pstl ") ||
         starts_with_any(name, {"operator new", "operator delete"});
}

bool is_header_library_name(std::string_view name) {
  return is_among(outermost_scope(name), " boost asio absl fmt spdlog nlohmann rapidjson Eigen ");
}

bool is_rust_runtime_name(std::string_view name) {
  return name.starts_with('[') ||
         is_among(outermost_scope(name),
                  " std core alloc hashbrown compiler_builtins panic_unwind __rustc str char bool usize isize u8 u16 "
                  "u32 u64 u128 i8 i16 i32 i64 i128 f32 f64 ");
}

bool is_go_runtime_name(std::string_view name) {
  // The runtime's assembly has functions of no package.
  const size_t end = name.find_first_of("./:");
  if (end == std::string_view::npos) return true;
  // A package that was downloaded begins with a host's name, such as go.uber.org/zap.
  if (name[end] == '.' && contains(name.substr(0, name.find_first_of("[(")), "/")) return false;
  return is_among(name.substr(0, end),
                  " archive bufio bytes cmp compress container context crypto database debug embed encoding errors "
                  "expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin "
                  "reflect regexp runtime slices sort strconv strings sync syscall testing text time type unicode "
                  "unique vendor weak ");
}

bool is_self_contained_c_name(std::string_view name) {
  return is_among(name,
                  " malloc calloc realloc free cfree memalign posix_memalign aligned_alloc _int_malloc _int_free "
                  "memcpy memmove memset memcmp bcmp memchr memrchr memmem strlen strnlen strcmp strncmp strcasecmp "
                  "strncasecmp strcoll strcpy strncpy stpcpy strcat strncat strchr strrchr strstr strspn strcspn "
                  "strpbrk strtok strtok_r strdup strtol strtoll strtoul strtoull strtod strtof atoi atol atof "
                  "printf fprintf sprintf snprintf vprintf vfprintf vsprintf vsnprintf asprintf sscanf fscanf puts "
                  "fputs fputc putc putchar fgets fgetc getc getline fread fwrite fflush fopen fclose fseek syslog "
                  "sin cos tan asin acos atan atan2 sincos sinh cosh tanh exp exp2 log log2 log10 pow sqrt cbrt "
                  "hypot fmod sinf cosf tanf atan2f sincosf expf logf powf sqrtf fmodf rand random "
                  "read write pread pwrite pread64 pwrite64 readv writev open open64 openat close lseek stat fstat "
                  "ioctl fcntl fsync fdatasync mmap mmap64 munmap mprotect madvise brk sbrk poll ppoll select "
                  "pselect epoll_wait epoll_pwait epoll_ctl accept accept4 connect send sendto sendmsg recv recvfrom "
                  "recvmsg getaddrinfo sleep usleep nanosleep clock_nanosleep pause sched_yield waitpid wait4 "
                  "clock clock_gettime gettimeofday time localtime localtime_r gmtime_r mktime strftime syscall "
                  "sem_wait sem_timedwait sem_post sigwait ") ||
         starts_with_any(name, {"pthread_mutex_", "pthread_cond_", "pthread_rwlock_", "pthread_join"});
}

bool is_c_runtime_name(std::string_view name) {
  // Names that begin like these are reserved for the implementation.
  return starts_with_any(name, {"__", "_IO_", "_dl_", "_int_", "_Unwind_", "pthread_"}) ||
         is_among(name, " _start start_thread thread_start clone clone3 exit qsort qsort_r bsearch msort_with_tmp ") ||
         is_self_contained_c_name(name);
}

bool is_system_call_stub(std::string_view name) {
  return is_among(name,
                  " __libc_do_syscall __kernel_vsyscall __syscall_cancel __syscall_cancel_arch "
                  "__internal_syscall_cancel __syscall_cp __syscall_cp_c __syscall_cp_asm __cp_begin __cp_end ");
}

}  // namespace pmp
