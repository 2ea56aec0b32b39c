option(WEFT_MODEL_TESTS "Register the checks of the protocols' models, which need spin" OFF)
if(NOT WEFT_MODEL_TESTS)
  return()
endif()

foreach(model gate peers ring)
  weft_add_test(models.${model} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml)
endforeach()
