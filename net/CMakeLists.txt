target_sources(weft_engine PRIVATE address.cpp socket.cpp)
