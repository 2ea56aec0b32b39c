find_package(benchmark 1.7 REQUIRED)

add_executable(weft-bench
  active_lanes.cpp benchmarks.cpp lane.cpp main.cpp message_lanes.cpp one_sided_lanes.cpp pair.cpp table_reporter.cpp)
target_link_libraries(weft-bench PRIVATE weft weft_private weft_bench_payload benchmark::benchmark CLI11::CLI11 fmt::fmt)
install(TARGETS weft-bench)
