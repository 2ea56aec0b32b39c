target_sources(weft_engine PRIVATE
  arena.cpp bulk_pool.cpp channel.cpp direct_copies.cpp distance.cpp handshake.cpp peer_memory.cpp port.cpp
  receiving.cpp segment.cpp transport.cpp)
