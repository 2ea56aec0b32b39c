add_library(weft_launcher STATIC
  binding.cpp ending.cpp guard.cpp hosts.cpp line_merger.cpp options.cpp output.cpp pmi_request.cpp pmi_server.cpp
  process_tree.cpp program.cpp signals.cpp starter.cpp supervisor.cpp verdict.cpp)
target_link_libraries(weft_launcher PUBLIC weft_private fmt::fmt PRIVATE PkgConfig::hwloc)
set_source_files_properties(options.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")

add_executable(mpiexec main.cpp)
target_link_libraries(mpiexec PRIVATE weft_launcher)
install(TARGETS mpiexec)
weft_add_alias(mpirun mpiexec)
