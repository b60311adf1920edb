# Installing, and the .deb and the tarball that cpack makes.

include(GNUInstallDirs)
install(TARGETS pmp)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# pmp looks for its agents in ../lib/pmp, also where libraries go elsewhere.
install(PROGRAMS ${agent_files} DESTINATION lib/pmp)

# install_licences(DIRECTORY NAME FILE...): for code that is linked statically. Debian keeps each FILE in /usr/share.
function(install_licences directory)
  while(ARGN)
    list(POP_FRONT ARGN name file)
    file(REAL_PATH /usr/share/${file} file)
    if(EXISTS ${file})
      install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${directory} RENAME ${name})
    else()
      message(NOTICE "There is no ${file}. Before you pass a package on, add the licence of ${name} to it.")
    endif()
  endwhile()
endfunction()
install_licences(licences libiberty doc/libiberty-dev/copyright LGPL-2.1 common-licenses/LGPL-2.1)
if(agent_files)
  install_licences(agent-licences glibc doc/libc6/copyright gcc-runtime doc/libstdc++6/copyright
                   fmt doc/libfmt-dev/copyright
                   boost doc/libboost${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}-dev/copyright
                   LGPL-2.1 common-licenses/LGPL-2.1 GPL-3 common-licenses/GPL-3)
endif()

# pmp writes these itself, which a pmp for another CPU can't do here.
if(NOT CMAKE_CROSSCOMPILING)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(
    TARGET pmp POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND pmp --generate man > ${generated}/pmp.1
    COMMAND pmp --generate bash > ${generated}/pmp
    COMMAND pmp --generate zsh > ${generated}/_pmp)
  install(FILES ${generated}/pmp.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${generated}/pmp DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  # Debian's zsh looks in the first under /usr, and in the second under /usr/local.
  install(FILES ${generated}/_pmp DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install(FILES ${generated}/_pmp DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The pmp developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sampling profiler that needs only a debugger stub")
set(CPACK_PACKAGE_DESCRIPTION "pmp samples stacks through gdbserver, a debug probe or ptrace. It gives every\nshare a confidence interval, and says how long it held the target.")
set(CPACK_PACKAGE_FILE_NAME pmp-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
if(NOT CMAKE_CROSSCOMPILING)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/portable.cmake)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdbserver, libdebuginfod1, openssh-client, xdg-utils")
include(CPack)
