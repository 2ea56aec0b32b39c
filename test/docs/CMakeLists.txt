# Every whole program in the README and the docs is built as it stands there, and run as a job of two.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  cmake_path(GET page STEM topic)
  file(READ ${page} rest)
  set(number 0)
  while(rest MATCHES "```(cpp|c)\n(#include[^`]*)```\n+It prints `([^`]*)`(.*)")
    math(EXPR number "${number} + 1")
    set(example example_${topic}_${number})
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${example}.${CMAKE_MATCH_1})
    set(code "${CMAKE_MATCH_2}")
    set(output "${CMAKE_MATCH_3}")
    set(rest "${CMAKE_MATCH_4}")
    file(CONFIGURE OUTPUT ${source} CONTENT "@code@" @ONLY)
    add_executable(${example} ${source})
    target_link_libraries(${example} PRIVATE weft mpi_abi)
    add_dependencies(${example} mpiexec)
    weft_add_test(docs.${example} COMMAND
      ${CMAKE_CURRENT_SOURCE_DIR}/prints.sh "${output}" $<TARGET_FILE:mpiexec> -n 2 $<TARGET_FILE:${example}>)
  endwhile()
  file(STRINGS ${page} programs REGEX "^int main\\(")
  list(FILTER programs INCLUDE REGEX "^int main\\(")
  list(LENGTH programs count)
  if(NOT count EQUAL number)
    message(FATAL_ERROR "${page}: a program must start with #include and be followed by \"It prints `...`\"")
  endif()
endforeach()

weft_add_test(docs.settings COMMAND
  ${CMAKE_CURRENT_SOURCE_DIR}/settings.sh ${PROJECT_SOURCE_DIR}/docs/settings.md $<TARGET_FILE:weft-info>)

weft_add_test(docs.reference COMMAND
  ${CMAKE_CURRENT_SOURCE_DIR}/reference.sh ${PROJECT_SOURCE_DIR}/docs/reference.md ${PROJECT_SOURCE_DIR}/core/include/weft)

weft_add_test(docs.installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
