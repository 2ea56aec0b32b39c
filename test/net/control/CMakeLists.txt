add_executable(control_test connection_test.cpp interfaces_test.cpp job_test.cpp link_test.cpp start_up_test.cpp)
target_link_libraries(control_test PRIVATE weft_engine weft_test_ranks GTest::gmock_main)
# These tests spend their time in the engine, and optimising them would only slow the build.
target_compile_options(control_test PRIVATE -O0)
weft_add_test(control COMMAND control_test)

add_test(NAME control.many_clients CONFIGURATIONS soak COMMAND control_test --gtest_filter=*.DisconnectingFreesEverything/*)
set_tests_properties(control.many_clients PROPERTIES LABELS soak TIMEOUT 1200
  ENVIRONMENT "CLIENTS_AT_ONCE=1000;CLIENT_ROUNDS=100")
