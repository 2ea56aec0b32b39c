find_package(GTest REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)

# weft_add_test(NAME [TIMEOUT seconds] COMMAND ...) registers a test. A skipped GoogleTest case fails it in CI.
function(weft_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT COMMAND)
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${arg_TIMEOUT} ENVIRONMENT
    "TSAN_OPTIONS=halt_on_error=1 suppressions=${PROJECT_SOURCE_DIR}/test/tsan.supp")
  if(DEFINED ENV{CI})
    set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
  endif()
endfunction()

include(guest/guest.cmake)
# weft_add_ranks_test(NAME TARGET RANKS n...) runs a GoogleTest program as every rank of a job of each size. A rank
# stops at its first failure, which ends the job, as the others might wait for it for ever.
function(weft_add_ranks_test name target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" RANKS)
  add_dependencies(${target} mpiexec)
  foreach(ranks IN LISTS arg_RANKS)
    weft_add_test(${name}_${ranks}_ranks COMMAND
      mpiexec -n ${ranks} $<TARGET_FILE:${target}> --gtest_brief=1 --gtest_break_on_failure)
  endforeach()
endfunction()

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(transport)
add_subdirectory(shm)
add_subdirectory(failures)
add_subdirectory(net)
add_subdirectory(net/control)
add_subdirectory(cluster)
add_subdirectory(ib)
add_subdirectory(api/examples)
add_subdirectory(api/mpi)
add_subdirectory(api/tools)
add_subdirectory(docs)
add_subdirectory(models)
if(WEFT_BENCHMARKS)
  add_subdirectory(bench)
endif()
