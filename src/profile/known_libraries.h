#pragma once

#include <string_view>

// What pmp knows of the code that programs are built on. OwnCode draws its conclusions from these.

namespace pmp {

/// "sqlite3" for /usr/lib/libsqlite3.so.0.
std::string_view module_stem(std::string_view path);
/// The C and C++ libraries, the loader, the vDSO and the like.
bool is_runtime_module(std::string_view path);
/// A library that many programs use, such as zlib or OpenSSL.
bool is_common_module(std::string_view path);
/// Where a distribution installs programs and libraries.
bool is_system_path(std::string_view path);

/// An installed header, or the source of a runtime or of a downloaded package.
bool is_library_source(std::string_view path);
/// Of FreeRTOS, ThreadX or Zephyr, which are compiled along with the firmware. `path` is its source file.
bool is_rtos_function(std::string_view name, std::string_view path);

// These take short names.
bool is_cpp_runtime_name(std::string_view name);
/// In the namespace of a library whose code is mostly in headers, such as Boost.
bool is_header_library_name(std::string_view name);
bool is_rust_runtime_name(std::string_view name);
bool is_go_runtime_name(std::string_view name);
bool is_c_runtime_name(std::string_view name);
/// A function of the C library that never calls the program back, so that all below it is the library's.
bool is_self_contained_c_name(std::string_view name);
/// A function that does nothing but enter the kernel for its caller.
bool is_system_call_stub(std::string_view name);

}  // namespace pmp
