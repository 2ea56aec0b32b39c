target_sources(weft_engine PRIVATE
  arena.cpp bulk_pool.cpp channel.cpp direct_copies.cpp handshake.cpp peer_memory.cpp port.cpp segment.cpp transport.cpp)
