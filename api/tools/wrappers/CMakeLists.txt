file(RELATIVE_PATH WEFT_BIN_TO_INCLUDE ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

function(weft_add_wrapper name language variable generic_compiler)
  set(compiler ${CMAKE_${language}_COMPILER})
  # A library built with a sanitizer loads only into programs that are.
  string(REGEX MATCHALL "-fsanitize=[^ ]+" sanitizers "${CMAKE_CXX_FLAGS}")
  list(JOIN sanitizers " " sanitizers)
  configure_file(wrapper.sh.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} @ONLY)
  install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} TYPE BIN)
endfunction()

weft_add_wrapper(mpicc C CC cc)
weft_add_wrapper(mpicxx CXX CXX c++)
weft_add_alias(mpic++ mpicxx)
