# Tests that reach inside, and so link the engine's objects. test/shm adds its own.
add_executable(engine_test ../support/cluster.cpp
  base_test.cpp completion_test.cpp gate_test.cpp lifetimes_test.cpp match_test.cpp peers_test.cpp pmi_client_test.cpp process_test.cpp
  layout/layout_test.cpp
  protocol_test.cpp threads_test.cpp)
target_link_libraries(engine_test PRIVATE weft_engine weft_test_ranks weft_test_command GTest::gtest_main)
target_compile_definitions(engine_test PRIVATE
  MPIEXEC="$<TARGET_FILE:mpiexec>" ENDLESS_JOB="$<TARGET_FILE:wildcard_barriers>")
add_dependencies(engine_test mpiexec wildcard_barriers)
# Optimising would only slow the build. The gate's inline entry is the exception, as its races depend on its speed.
target_compile_options(engine_test PRIVATE -O0)
set_source_files_properties(gate_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
# A sanitizer's allocator ends the process when it is refused memory.
if(NOT CMAKE_BUILD_TYPE STREQUAL Sanitize)
  target_sources(engine_test PRIVATE no_memory_test.cpp)
endif()
weft_add_test(engine COMMAND engine_test)

add_subdirectory(budget)
add_subdirectory(collectives)
