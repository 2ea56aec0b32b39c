add_executable(bench_test compare_test.cpp programs_test.cpp results_test.cpp)
target_link_libraries(bench_test PRIVATE weft_compare weft_bench_payload weft_test_command GTest::gmock_main)
target_compile_options(bench_test PRIVATE -O0)
target_compile_definitions(bench_test PRIVATE
  WEFT_BIN="${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}/" WEFT_TEST_BIN="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/")
add_dependencies(bench_test mpiexec weft-compare weft-floors)

add_executable(corrupting_workloads corrupting_send.c)
target_link_libraries(corrupting_workloads PRIVATE weft_bench_mpi weft_bench_harness weft_bench_payload)
add_dependencies(bench_test corrupting_workloads weft-bench weft-workloads)
# A comparison builds the workloads with no sanitizer, and those cannot use libraries that have one.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  set(filter --gtest_filter=-Compare.PrintsATableAndSavesJson)
endif()
weft_add_test(bench COMMAND bench_test ${filter})
