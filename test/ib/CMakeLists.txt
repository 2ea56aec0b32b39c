add_executable(ib_choice_test choice_test.cpp)
target_link_libraries(ib_choice_test PRIVATE weft_engine weft_test_ranks GTest::gmock_main)
target_compile_options(ib_choice_test PRIVATE -O0)
weft_add_test(ib.choice COMMAND ib_choice_test)

if(NOT WEFT_GUEST_TESTS)
  return()
endif()

add_executable(ib_test cost_test.cpp fabric.cpp faults_test.cpp memory_test.cpp remote_test.cpp traffic_test.cpp
  ../core/budget/step_counter.cpp)
target_link_libraries(ib_test PRIVATE weft_test_ranks weft_test_command weft GTest::gmock_main)
set_source_files_properties(fabric.cpp faults_test.cpp memory_test.cpp remote_test.cpp traffic_test.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

add_executable(split_first split_first.c)
target_link_libraries(split_first PRIVATE mpi_abi weft_private)

set(suite ${CMAKE_CURRENT_SOURCE_DIR}/suite.sh)
weft_add_guest_test(ib.all TIMEOUT 600 COMMAND ${suite} transport conformance mpi threads failures spawns)
weft_add_guest_test(ib.failures.soak SOAK TIMEOUT 3600 COMMAND ${suite} soak spawn_soak)
