# Where clang compiles each file on its own, it would spend half of its time on the standard headers. They are
# precompiled once. No header of pmp's or of another library is among them, so a missing #include of those still shows.

if(CMAKE_UNITY_BUILD OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  function(pmp_use_standard_headers)
  endfunction()
  return()
endif()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/standard_headers.cpp CONTENT "")
add_library(standard_headers OBJECT ${PROJECT_BINARY_DIR}/standard_headers.cpp)
set(standard_headers algorithm array atomic chrono cmath condition_variable deque filesystem functional map memory mutex
                     optional random set span sstream string thread unordered_map unordered_set variant vector)
list(TRANSFORM standard_headers REPLACE ".+" "<\\0>")
target_precompile_headers(standard_headers PRIVATE ${standard_headers})

function(pmp_use_standard_headers target)
  target_precompile_headers(${target} REUSE_FROM standard_headers)
endfunction()
