add_executable(conformance_test
  conformance.cpp departure_test.cpp flow_test.cpp matching_test.cpp progress_test.cpp transfer_test.cpp
  active_test.cpp buffers_test.cpp remote_test.cpp)
target_link_libraries(conformance_test PRIVATE weft_test_ranks weft)
# The time goes into the library, and optimising these would only slow the build.
target_compile_options(conformance_test PRIVATE -O0)

# weft_add_conformance_test(TRANSPORT [VARIANT name] [SCALE factor] [TIMEOUT seconds] [SETTINGS WEFT_X=value...]
#                           [WRAPPER command...])
# runs the suite on one transport, as the test conformance.TRANSPORT[.VARIANT]. A SCALE below 1 cuts the counts and the
# largest sizes. WRAPPER is put before the command.
function(weft_add_conformance_test transport)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "VARIANT;SCALE;TIMEOUT" "SETTINGS;WRAPPER")
  string(JOIN . name conformance ${transport} ${arg_VARIANT})
  weft_add_test(${name} TIMEOUT ${arg_TIMEOUT}
    COMMAND ${arg_WRAPPER} env ${arg_SETTINGS} $<TARGET_FILE:conformance_test> ${transport} ${arg_SCALE})
endfunction()
