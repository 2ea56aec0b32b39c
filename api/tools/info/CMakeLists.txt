add_executable(weft-info main.cpp topology.cpp)
target_link_libraries(weft-info PRIVATE weft weft_private CLI11::CLI11 fmt::fmt PkgConfig::hwloc)
install(TARGETS weft-info)
