# Tests that need another kernel than the host's: Debian's, with Soft-RoCE, under QEMU. See `run` beside this file.

option(WEFT_GUEST_TESTS "Register the tests that boot a guest under QEMU" OFF)

# weft_add_guest_test(NAME [SOAK] [TIMEOUT seconds] COMMAND ...) registers a test that boots the guest and runs the
# command in it. A boot takes some seconds and both cores, so give one test many checks. Name a program by its
# $<TARGET_FILE:...>. Guests run one at a time: a guest's processors spin for each other, so one that shares the cores
# is several times slower.
function(weft_add_guest_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SOAK TIMEOUT COMMAND)
  if(NOT WEFT_GUEST_TESTS)
    return()
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  set(only_in CONFIGURATIONS guest)
  set(labels guest)
  if(arg_SOAK)
    set(only_in CONFIGURATIONS soak)
    set(labels soak)
  endif()
  add_test(NAME ${name} ${only_in} COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run ${arg_COMMAND}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  # The first run also downloads the kernel.
  math(EXPR outer_timeout "${arg_TIMEOUT} + 300")
  set_tests_properties(${name} PROPERTIES TIMEOUT ${outer_timeout} RUN_SERIAL ON LABELS "${labels}"
    ENVIRONMENT "GUEST_SHARE=${PROJECT_SOURCE_DIR};GUEST_TIMEOUT_S=${arg_TIMEOUT}")
endfunction()
