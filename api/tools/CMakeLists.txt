# Gives a program in bin/ a second name, in the build tree and when installed.
function(weft_add_alias alias program)
  file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  file(CREATE_LINK ${program} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${alias} SYMBOLIC)
  install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${alias} TYPE BIN)
endfunction()

add_subdirectory(info)
add_subdirectory(mpiexec)
add_subdirectory(wrappers)
