add_executable(mpi_test
  collectives_test.cpp datatypes_test.cpp errors_test.cpp main.cpp messages_test.cpp objects_test.cpp requests_test.cpp)
target_link_libraries(mpi_test PRIVATE mpi_abi weft weft_private GTest::gmock)
target_compile_options(mpi_test PRIVATE -O0)
weft_add_ranks_test(mpi mpi_test RANKS 1 2 5)
target_sources(mpi_test PRIVATE communicators_test.cpp)

# It is strict C89 to show that mpi.h is.
add_executable(mpi_scenario scenario.c)
set_target_properties(mpi_scenario PROPERTIES C_STANDARD 90 C_EXTENSIONS OFF COMPILE_OPTIONS -pedantic)
target_link_libraries(mpi_scenario PRIVATE mpi_abi)

add_executable(mpi_dynamic dynamic.c)
target_link_libraries(mpi_dynamic PRIVATE mpi_abi weft_private Threads::Threads)
add_dependencies(mpi_dynamic mpiexec)

add_executable(mpi_process_test process_test.cpp)
target_link_libraries(mpi_process_test PRIVATE weft_test_command GTest::gmock_main)
target_compile_definitions(mpi_process_test PRIVATE
  MPIEXEC="$<TARGET_FILE:mpiexec>"
  SCENARIO="$<TARGET_FILE:mpi_scenario>"
  DYNAMIC="$<TARGET_FILE:mpi_dynamic>"
  UNSUPPORTED="${PROJECT_BINARY_DIR}/api/mpi/unsupported.md"
  MANUAL="${PROJECT_SOURCE_DIR}/docs/mpi.md"
  SUPPORTED="${PROJECT_BINARY_DIR}/api/mpi/supported.md")
target_compile_options(mpi_process_test PRIVATE -O0)
add_dependencies(mpi_process_test mpiexec mpi_dynamic mpi_scenario)
weft_add_test(mpi_process COMMAND mpi_process_test)
