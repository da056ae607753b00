if(NOT TARGET halocline_nccl)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c *.cu)
halocline_library(halocline-cuda ${sources})
set_target_properties(halocline-cuda PROPERTIES CUDA_VISIBILITY_PRESET hidden)
target_link_libraries(halocline-cuda PRIVATE halocline_nccl Threads::Threads)
