# cpack runs this before it packs the tarball. It adds every library that pmp needs, the C library and its loader too,
# so that the tarball runs on older and newer systems with nothing installed. bin/pmp becomes a script that starts the
# program through that loader.

if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()

set(top ${CPACK_TEMPORARY_DIRECTORY})
set(private ${top}/libexec/libraries)
set(licences ${top}/share/doc/pmp/licences)
file(MAKE_DIRECTORY ${private} ${licences})
file(RENAME ${top}/bin/pmp ${private}/pmp)
file(INSTALL ${CMAKE_CURRENT_LIST_DIR}/portable.sh DESTINATION ${top}/bin RENAME pmp USE_SOURCE_PERMISSIONS MESSAGE_NEVER)

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${private}/pmp RESOLVED_DEPENDENCIES_VAR libraries)
foreach(library ${libraries})
  get_filename_component(name ${library} NAME)
  file(REAL_PATH ${library} file)
  if(name MATCHES "^ld-")
    # The loader gives the process its name, and pmp looks for its agents from there.
    file(INSTALL ${file} DESTINATION ${top}/libexec RENAME pmp USE_SOURCE_PERMISSIONS MESSAGE_NEVER)
  else()
    file(INSTALL ${file} DESTINATION ${private} RENAME ${name} MESSAGE_NEVER)
  endif()

  get_filename_component(directory ${file} DIRECTORY)
  get_filename_component(directory ${directory} NAME)
  execute_process(COMMAND dpkg-query --search "*/${directory}/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "[^: \n]+:[a-z0-9]+: " package "${owner}")
  string(REGEX REPLACE ":.*" "" package "${package}")
  file(REAL_PATH /usr/share/doc/${package}/copyright copyright)
  if(EXISTS ${copyright})
    file(INSTALL ${copyright} DESTINATION ${licences} RENAME ${package} MESSAGE_NEVER)
  else()
    message(NOTICE "There is no licence for ${name}. Before you pass the tarball on, add that to it.")
  endif()
endforeach()
file(GLOB texts /usr/share/common-licenses/GPL-[23] /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/Apache-2.0)
file(INSTALL ${texts} DESTINATION ${licences} MESSAGE_NEVER)
