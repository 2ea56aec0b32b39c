find_package(nlohmann_json 3 REQUIRED)

add_library(weft_compare STATIC
  json.cpp library.cpp machine.cpp process.cpp results.cpp rounds.cpp rows.cpp setups.cpp table.cpp)
target_link_libraries(weft_compare PUBLIC weft_private fmt::fmt PRIVATE Boost::headers nlohmann_json::nlohmann_json)

add_executable(weft-compare main.cpp)
target_link_libraries(weft-compare PRIVATE weft_compare CLI11::CLI11)
target_compile_definitions(weft-compare PRIVATE
  WEFT_BENCH_SOURCES="${PROJECT_SOURCE_DIR}/bench"
  WEFT_BENCH_BUILDS="${CMAKE_CURRENT_BINARY_DIR}/workloads"
  WEFT_FLOORS="$<TARGET_FILE:weft-floors>")
add_dependencies(weft-compare weft-floors)

# It only starts programs and waits for them, and optimising it would double the time that it takes to build.
target_compile_options(weft_compare PRIVATE -O0)
target_compile_options(weft-compare PRIVATE -O0)
