# Counts mean something only in the code that users run, and the counter decodes x86-64.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

add_executable(budget_test budget_test.cpp heap_test.cpp step_counter.cpp)
target_link_libraries(budget_test PRIVATE weft_test_ranks weft mpi_abi GTest::gtest_main ${CMAKE_DL_LIBS})
target_compile_options(budget_test PRIVATE -O2)
set_source_files_properties(heap_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
weft_add_test(budget COMMAND budget_test)
