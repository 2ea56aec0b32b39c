add_executable(weft-tcp-bench main.cpp)
target_link_libraries(weft-tcp-bench PRIVATE weft weft_private weft_bench_payload fmt::fmt)
