add_executable(collectives_test collectives_test.cpp reduction_test.cpp)
target_link_libraries(collectives_test PRIVATE weft GTest::gtest)
weft_add_ranks_test(collectives collectives_test RANKS 1 2 7)
