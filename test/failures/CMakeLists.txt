# Failures of other runtimes that Weft must not have, as plain MPI programs.
foreach(program first_messages_cross short_job spawning_threads wildcard_barriers)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE mpi_abi weft_private Threads::Threads)
  add_dependencies(${program} mpiexec)
endforeach()

add_executable(launch_repeatedly launch_repeatedly.cpp)
target_link_libraries(launch_repeatedly PRIVATE weft_test_command)

# Registers COMMAND twice, with its word COUNT replaced: by `short` as NAME, and by `full` as NAME.soak.
function(weft_add_failure_test name short full)
  list(TRANSFORM ARGN REPLACE "^COUNT$" ${short} OUTPUT_VARIABLE command)
  weft_add_test(${name} COMMAND ${command})
  list(TRANSFORM ARGN REPLACE "^COUNT$" ${full} OUTPUT_VARIABLE command)
  add_test(NAME ${name}.soak CONFIGURATIONS soak COMMAND ${command})
  set_tests_properties(${name}.soak PROPERTIES LABELS soak TIMEOUT 3600)
endfunction()

# weft_add_failure_tests(TRANSPORT) runs them all on one transport of this host.
function(weft_add_failure_tests transport)
  set(setting env WEFT_TRANSPORTS=${transport})
  set(repeat launch_repeatedly COUNT ${setting})
  # Sanitizers hold on to freed memory.
  if(NOT CMAKE_BUILD_TYPE STREQUAL Sanitize)
    set(most_growth_kib 1024)
  endif()
  if(WEFT_HANDSHAKE_DELAYS)
    set(delays WEFT_DELAY_SEED={})
  endif()
  weft_add_failure_test(failures.wildcard_barriers.${transport} 200000 10000000
    ${setting} $<TARGET_FILE:mpiexec> -n 3 $<TARGET_FILE:wildcard_barriers> COUNT ${most_growth_kib})
  weft_add_failure_test(failures.launches_never_hang.${transport} 40 10000
    ${repeat} $<TARGET_FILE:mpiexec> -n 2 $<TARGET_FILE:short_job>)
  weft_add_failure_test(failures.first_messages_cross.${transport} 20 10000
    ${repeat} ${delays} $<TARGET_FILE:mpiexec> -n 8 $<TARGET_FILE:first_messages_cross>)
endfunction()

weft_add_failure_tests(shm)

set(most_growth_kib 1024)
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  set(most_growth_kib 0)
endif()
weft_add_failure_test(failures.spawning_threads 40 50000
  mpiexec $<TARGET_FILE:spawning_threads> COUNT 4 ${most_growth_kib})
weft_add_failure_test(failures.spawning_threads.alone 12 5000 spawning_threads COUNT 4 ${most_growth_kib})
if(WEFT_HANDSHAKE_DELAYS)
  weft_add_failure_test(failures.disconnections_cross 10 1000
    launch_repeatedly COUNT env WEFT_DELAY_SEED={} $<TARGET_FILE:mpiexec> -n 2 $<TARGET_FILE:mpi_dynamic> family)
endif()
weft_add_failure_test(failures.spawning_ranks 2 100
  mpiexec -n 10 $<TARGET_FILE:spawning_threads> COUNT 1 ${most_growth_kib})

add_executable(killed_clients killed_clients.cpp)
target_link_libraries(killed_clients PRIVATE weft)
target_compile_options(killed_clients PRIVATE -O0)
weft_add_failure_test(failures.killed_clients.shm 600 100000
  env WEFT_TRANSPORTS=shm $<TARGET_FILE:killed_clients> COUNT ${most_growth_kib})
weft_add_failure_test(failures.killed_clients.tcp 300 10000
  env WEFT_TRANSPORTS=tcp $<TARGET_FILE:killed_clients> COUNT ${most_growth_kib})
