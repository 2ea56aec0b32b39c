pkg_check_modules(sodium REQUIRED IMPORTED_TARGET GLOBAL libsodium)
target_sources(weft_engine PRIVATE challenge.cpp interfaces.cpp ip_network.cpp race.cpp tcp_door.cpp tcp_link.cpp)
target_link_libraries(weft_engine PUBLIC PkgConfig::sodium)
