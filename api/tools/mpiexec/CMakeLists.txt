add_library(weft_launcher STATIC
  binding.cpp ending.cpp guard.cpp hosts.cpp line_merger.cpp options.cpp output.cpp pmi_request.cpp pmi_server.cpp
  process_tree.cpp program.cpp signals.cpp starter.cpp supervisor.cpp verdict.cpp)
target_link_libraries(weft_launcher PUBLIC weft_private fmt::fmt PkgConfig::hwloc)
set_source_files_properties(options.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")

add_executable(mpiexec main.cpp)
target_link_libraries(mpiexec PRIVATE weft_launcher)
install(TARGETS mpiexec)
weft_add_alias(mpirun mpiexec)

include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ WEFT_HAS_STATIC_LIBSTDCXX)
if(WEFT_HAS_STATIC_LIBSTDCXX AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_sources(mpiexec PRIVATE format.cpp)
  target_link_options(mpiexec PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
endif()
