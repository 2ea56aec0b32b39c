weft_add_conformance_test(shm)
weft_add_conformance_test(shm VARIANT no_attach SCALE 0.3 SETTINGS WEFT_CROSS_MEMORY_ATTACH=off)
weft_add_conformance_test(shm VARIANT no_membarrier SCALE 0.3 SETTINGS WEFT_MEMBARRIER=off)
weft_add_conformance_test(shm VARIANT no_spin SCALE 0.3 SETTINGS WEFT_SPIN_US=0)

pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET GLOBAL libseccomp)
target_sources(engine_test PRIVATE arena_test.cpp channel_test.cpp corruption_test.cpp ring_test.cpp)
target_link_libraries(engine_test PRIVATE PkgConfig::seccomp)
