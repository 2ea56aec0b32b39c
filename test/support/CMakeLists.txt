add_library(weft_test_command STATIC command.cpp)
target_link_libraries(weft_test_command PUBLIC weft_private)

# Whoever links this also links libweft, or the engine's objects.
add_library(weft_test_ranks STATIC payload.cpp ranks.cpp)
target_link_libraries(weft_test_ranks PUBLIC weft_private GTest::gtest Threads::Threads)
target_compile_options(weft_test_ranks PRIVATE -O1)
