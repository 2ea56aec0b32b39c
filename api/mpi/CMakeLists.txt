include(abi/generate.cmake)
weft_mpi_generate(${PROJECT_BINARY_DIR}/include/mpi.h ${CMAKE_CURRENT_BINARY_DIR})
install(FILES ${PROJECT_BINARY_DIR}/include/mpi.h TYPE INCLUDE)
