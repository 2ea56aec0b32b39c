find_package(nlohmann_json 3 REQUIRED)

add_executable(pmi_client pmi_client.cpp)

add_executable(stuck_job stuck_job.c)
target_link_libraries(stuck_job PRIVATE mpi_abi)

add_executable(launcher_test command_line_test.cpp info_test.cpp job_test.cpp stalls_test.cpp streams_test.cpp wrappers_test.cpp)
target_link_libraries(launcher_test PRIVATE weft weft_launcher weft_test_command GTest::gmock_main nlohmann_json::nlohmann_json)
target_compile_definitions(launcher_test PRIVATE
  WEFT_BIN_DIR="$<TARGET_FILE_DIR:mpiexec>" STUCK_JOB="$<TARGET_FILE:stuck_job>" WEFT_PMI_CLIENT="$<TARGET_FILE:pmi_client>")
# These tests spend their time in other processes, and optimising them would only slow the build.
target_compile_options(launcher_test PRIVATE -O0)
add_dependencies(launcher_test mpi_abi mpiexec pmi_client stuck_job weft-info)
weft_add_test(launcher COMMAND launcher_test)
