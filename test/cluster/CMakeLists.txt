option(WEFT_CLUSTER_TESTS "Register the tests that run on two hosts made of namespaces" OFF)
if(NOT WEFT_CLUSTER_TESTS)
  return()
endif()

add_executable(cluster_job job.cpp)
target_link_libraries(cluster_job PRIVATE weft fmt::fmt PkgConfig::seccomp)

add_executable(cluster_mpi_job mpi_job.c)
target_link_libraries(cluster_mpi_job PRIVATE mpi_abi weft_private)

add_executable(cluster_test launchers_test.cpp network_test.cpp)
target_link_libraries(cluster_test PRIVATE weft_test_command GTest::gmock_main)
target_compile_definitions(cluster_test PRIVATE
  CLUSTER_JOB="$<TARGET_FILE:cluster_job>" CLUSTER_RUN="${CMAKE_CURRENT_SOURCE_DIR}/run"
  CLUSTER_MPI_JOB="$<TARGET_FILE:cluster_mpi_job>"
  DYNAMIC="$<TARGET_FILE:mpi_dynamic>" SPAWNING_THREADS="$<TARGET_FILE:spawning_threads>"
  MPIEXEC="$<TARGET_FILE:mpiexec>" HANDSHAKE_DELAYS=$<BOOL:${WEFT_HANDSHAKE_DELAYS}>)
# These tests spend their time in other processes, and optimising them would only slow the build.
target_compile_options(cluster_test PRIVATE -O0)
add_dependencies(cluster_test cluster_job cluster_mpi_job mpi_dynamic mpiexec spawning_threads)

set(run ${CMAKE_CURRENT_SOURCE_DIR}/run)
weft_add_test(cluster.launchers COMMAND ${run} --slurm $<TARGET_FILE:cluster_test> --gtest_filter=-Network.*)
weft_add_test(cluster.network COMMAND ${run} $<TARGET_FILE:cluster_test> --gtest_filter=Network.*)
set(tests cluster.launchers cluster.network)
set_tests_properties(${tests} PROPERTIES LABELS cluster)

foreach(launcher hydra4 hydra5 prrte slurm_pmi2 slurm_pmix)
  add_test(NAME cluster.launches.${launcher} CONFIGURATIONS soak
    COMMAND ${run} --slurm $<TARGET_FILE:cluster_test> --gtest_filter=*.RepeatedLaunchesNeverHang/${launcher})
  set_tests_properties(cluster.launches.${launcher} PROPERTIES LABELS soak TIMEOUT 1800 ENVIRONMENT CLUSTER_LAUNCHES=500
    SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
  list(APPEND tests cluster.launches.${launcher})
endforeach()

# Hydra paces its ssh launches, and crashes if the limit is above its time.
add_test(NAME cluster.spawns CONFIGURATIONS soak
  COMMAND ${run} $<TARGET_FILE:cluster_test> --gtest_filter=*.ThreadsSpawnWorkersOnBothHosts/hydra5)
set_tests_properties(cluster.spawns PROPERTIES LABELS soak TIMEOUT 1800
  ENVIRONMENT "CLUSTER_SPAWNS=1000;CLUSTER_GROWTH_KIB=1024;HYDRA_LAUNCHER_SSH_LIMIT=10000;HYDRA_LAUNCHER_SSH_LIMIT_TIME=10000"
  SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
list(APPEND tests cluster.spawns)

if(NOT DEFINED ENV{CI})
  set_tests_properties(${tests} PROPERTIES SKIP_RETURN_CODE 77)
endif()
