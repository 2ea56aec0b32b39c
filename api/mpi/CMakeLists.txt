include(abi/generate.cmake)
weft_mpi_generate(${PROJECT_BINARY_DIR}/include/mpi.h ${CMAKE_CURRENT_BINARY_DIR})
install(FILES ${PROJECT_BINARY_DIR}/include/mpi.h TYPE INCLUDE)

add_library(mpi_abi SHARED ${sources} collective_call.cpp error.cpp predefined_types.cpp request.cpp transfer.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/unsupported.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/unsupported.cpp PROPERTIES COMPILE_OPTIONS
  "-Wno-unused-parameter;-O1")
target_include_directories(mpi_abi
  PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
# A stall report finds the name of a call on the stack.
target_compile_options(mpi_abi PRIVATE -fno-optimize-sibling-calls
  $<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)
target_link_libraries(mpi_abi PRIVATE weft fmt::fmt)
target_link_options(mpi_abi PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(mpi_abi PROPERTIES SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS mpi_abi)
