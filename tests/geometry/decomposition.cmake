halocline_test(geometry-decomposition.million COMMAND geometry-decomposition many_patches
  LABELS unsanitized ENVIRONMENT HALOCLINE_TEST_LARGE=1)
if(TARGET halocline-command)
  halocline_test(geometry-plot
    COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/plot.sh $<TARGET_FILE:halocline-command>)
endif()
