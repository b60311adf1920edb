# Builds the agent for each CPU in PMP_AGENTS whose compiler is installed, into agents/ in the build directory.
#
# CMake has one compiler for each build, so these are custom commands. The whole agent is compiled as one file,
# which lets the compiler drop all that it does not use before that pulls more of the C library in.

set(agent_layers base run arch memory linux ptrace capture capture/local capture/agent/protocol)

# The agent for 32-bit ARM uses neither floating point nor anything newer than ARMv5, and so runs on all of them.
set(agent_triple_armhf arm-linux-gnueabi)
set(agent_triple_aarch64 aarch64-linux-gnu)
set(agent_triple_x86_64 x86_64-linux-gnu)
set(agent_triple_i386 i686-linux-gnu)
set(agent_triple_mipsel mipsel-linux-gnu)
set(agent_triple_mips mips-linux-gnu)
set(PMP_AGENTS "armhf;aarch64;x86_64;i386;mipsel;mips" CACHE STRING "The CPUs to build the agent for")

set(agent_flags -std=c++20 -Oz -DNDEBUG -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -Wno-maybe-uninitialized
                -Wno-subobject-linkage -fno-pie -fwhole-program -D_FILE_OFFSET_BITS=64 -DFMT_HEADER_ONLY
                -DFMT_STATIC_THOUSANDS_SEPARATOR=44 -DFMT_USE_FLOAT=0 -DFMT_USE_LONG_DOUBLE=0)
if(PMP_WERROR)
  list(APPEND agent_flags -Werror)
endif()

set(agent_work ${PROJECT_BINARY_DIR}/agent-objects)
set(agent_output ${PROJECT_BINARY_DIR}/agents)
file(MAKE_DIRECTORY ${agent_work}/include ${agent_output})

# A cross compiler must not see the host's other headers, so these two get a directory of their own.
find_path(PMP_FMT_HEADERS fmt/format.h REQUIRED)
find_path(PMP_BOOST_HEADERS boost/crc.hpp REQUIRED)
file(CREATE_LINK ${PMP_FMT_HEADERS}/fmt ${agent_work}/include/fmt SYMBOLIC)
file(CREATE_LINK ${PMP_BOOST_HEADERS}/boost ${agent_work}/include/boost SYMBOLIC)

# Linters and editors know the agent's own files from this library. It is never linked.
file(GLOB agent_own_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/agent/*.cpp)
add_library(agent_own OBJECT EXCLUDE_FROM_ALL ${agent_own_sources})
target_include_directories(agent_own PRIVATE tools)
target_link_libraries(agent_own PRIVATE pmp_capture_local pmp_capture_agent_protocol)

list(TRANSFORM agent_layers REPLACE "/" "_")
list(TRANSFORM agent_layers PREPEND pmp_)
set(agent_includes "")
foreach(library ${agent_layers} agent_own)
  get_target_property(sources ${library} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source ${sources})
    file(RELATIVE_PATH source ${agent_work} ${source})
    string(APPEND agent_includes "#include \"${source}\"\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT ${agent_work}/agent.cpp CONTENT "${agent_includes}")

# The last words before an abort are not worth their size: libstdc++ brings a demangler of 50 KB for them, and glibc a
# printf for wide characters of 30 KB. Nor does anything in the agent print floating point with printf (45 KB), or
# look up a host's name, for which glibc's threads bring its resolver (up to 75 KB).
set(agent_unused _ZN9__gnu_cxx27__verbose_terminate_handlerEv __fxprintf __printf_fp __printf_fphex __printf_fp_l_buffer
                 __printf_fphex_l_buffer __res_vinit __res_iclose)
list(TRANSFORM agent_unused REPLACE "(.+)" "-Wl,--defsym=\\1=abort")
set(agent_link_flags -static -no-pie -s -pthread -Wl,--gc-sections -Wl,-z,noseparate-code ${agent_unused})

set(agent_files "")
foreach(cpu ${PMP_AGENTS})
  set(triple ${agent_triple_${cpu}})
  find_program(PMP_AGENT_COMPILER_${cpu} ${triple}-g++)
  set(compiler ${PMP_AGENT_COMPILER_${cpu}})
  if(NOT compiler)
    message(NOTICE "There is no ${triple}-g++, so this pmp will have no agent for ${cpu}.")
    continue()
  endif()
  set(object ${agent_work}/${cpu}.o)
  set(file ${agent_output}/pmp-agent-${cpu})
  add_custom_command(
    OUTPUT ${file} DEPENDS ${agent_work}/agent.cpp DEPFILE ${object}.d COMMENT "Building the agent for ${cpu}"
    COMMAND ${PMP_AGENT_LAUNCHER} ${compiler} ${agent_flags} -I${PMP_SOURCES} -I${PROJECT_SOURCE_DIR}/tools
            -isystem ${agent_work}/include -MD -MF ${object}.d -MT ${file} -c ${agent_work}/agent.cpp -o ${object}
    COMMAND ${compiler} ${agent_link_flags} -Wl,-Map=${agent_work}/${cpu}.map ${object} -latomic -o ${file})
  add_custom_target(agent_${cpu} DEPENDS ${file})
  add_dependencies(pmp agent_${cpu})
  list(APPEND agent_files ${file})
endforeach()
