target_sources(weft_engine PRIVATE exchanges.cpp kernels.cpp lane.cpp reduce.cpp rooted.cpp schedule.cpp scratch.cpp split.cpp)

# A fused multiply-add rounds differently, and ranks on different processors must agree on every bit.
set_source_files_properties(kernels.cpp TARGET_DIRECTORY weft_engine PROPERTIES COMPILE_OPTIONS
  "-ffp-contract=off;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")
