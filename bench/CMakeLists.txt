add_library(weft_bench_payload OBJECT harness/payload.c)

add_library(weft_bench_harness OBJECT harness/distance.c harness/parse.c harness/run.c harness/sample.c harness/team.c)
target_compile_definitions(weft_bench_harness PUBLIC _GNU_SOURCE)
target_link_libraries(weft_bench_harness PUBLIC Threads::Threads)

add_executable(weft-floors
  floors/columns.c floors/copies.c floors/crowd.c floors/main.c floors/pair.c floors/pipeline.c floors/rings.c floors/tcp.c)
target_link_libraries(weft-floors PRIVATE weft_bench_harness weft_bench_payload)

add_library(weft_bench_mpi OBJECT
  mpi/behaviour.c mpi/collectives.c mpi/lanes.c mpi/main.c mpi/mpi_team.c mpi/point_to_point.c mpi/spawn.c)
target_link_libraries(weft_bench_mpi PUBLIC weft_bench_harness mpi_abi)

add_executable(weft-workloads)
target_link_libraries(weft-workloads PRIVATE weft_bench_mpi weft_bench_harness weft_bench_payload)

add_subdirectory(compare)
add_subdirectory(suite)
add_subdirectory(tcp)
