# Only the headers: both libraries are loaded at run time, and only where a device exists.
pkg_check_modules(ibverbs REQUIRED libibverbs>=1.14)
target_include_directories(weft_engine SYSTEM PRIVATE ${ibverbs_INCLUDE_DIRS} ${hwloc_INCLUDE_DIRS})
target_link_libraries(weft_engine PUBLIC ${CMAKE_DL_LIBS})
target_sources(weft_engine PRIVATE
  channel.cpp device.cpp discovery.cpp events.cpp handshake.cpp library.cpp locality.cpp packets.cpp paths.cpp
  port.cpp queue_pair.cpp registrations.cpp send_queue.cpp transfers.cpp transport.cpp)
