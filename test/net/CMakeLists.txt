# It has the engine's objects, so that it can stand between them and the socket calls.
add_executable(tcp_test
  address_test.cpp connecting_test.cpp failure_test.cpp io_uring_test.cpp sockets.cpp streaming_test.cpp)
target_link_libraries(tcp_test PRIVATE weft_test_ranks weft_engine GTest::gtest_main PkgConfig::seccomp)
target_link_options(tcp_test PRIVATE
  LINKER:--wrap=bind,--wrap=connect,--wrap=epoll_ctl,--wrap=recv,--wrap=recvmsg,--wrap=send,--wrap=sendmsg)
target_compile_options(tcp_test PRIVATE -O0)
weft_add_test(net.tcp COMMAND tcp_test)

weft_add_conformance_test(tcp)
weft_add_conformance_test(tcp VARIANT direct SETTINGS WEFT_IO_URING=off)
weft_add_conformance_test(tcp VARIANT no_spin SCALE 0.3 SETTINGS WEFT_SPIN_US=0)
weft_add_failure_tests(tcp)

weft_add_guest_test(guest.conformance.tcp COMMAND sh -c
  "WEFT_IO_URING=on \"$0\" tcp 0.03 && WEFT_IO_URING=off \"$0\" tcp 0.03 && \"$1\" --gtest_filter='IoUring.*'"
  $<TARGET_FILE:conformance_test> $<TARGET_FILE:tcp_test>)
