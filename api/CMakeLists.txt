target_sources(weft_engine PRIVATE assembly.cpp context.cpp memory.cpp)
set_source_files_properties(context.cpp TARGET_DIRECTORY weft_engine
  PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")

add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_link_libraries(weft PRIVATE weft_engine PUBLIC Threads::Threads)
target_include_directories(weft PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(weft PUBLIC cxx_std_20)
# Never unloaded: threads that have used it run its code when they end.
target_link_options(weft PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(${PROJECT_SOURCE_DIR}/cmake/install_library.cmake)

add_subdirectory(mpi)
add_subdirectory(tools)
