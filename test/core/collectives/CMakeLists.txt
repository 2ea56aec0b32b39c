add_executable(collectives_test algorithms_test.cpp collectives_test.cpp reduction_test.cpp)
target_link_libraries(collectives_test PRIVATE weft_engine GTest::gtest)
target_compile_options(collectives_test PRIVATE -O0)
# The smaller sizes are groups within the job.
weft_add_ranks_test(collectives collectives_test RANKS 2 9)
