target_sources(weft_engine PRIVATE
  acceptor.cpp address.cpp carrier.cpp channel.cpp cookie.cpp handshake.cpp inbound.cpp port.cpp readiness.cpp ring.cpp
  silence.cpp socket.cpp transport.cpp)
target_link_libraries(weft_engine PUBLIC PkgConfig::liburing)
add_subdirectory(control)
