cmake_minimum_required(VERSION 3.25)
project(Consumer CXX)

find_package(Weft REQUIRED)
add_executable(hello ${EXAMPLE})
target_link_libraries(hello PRIVATE weft::weft)
