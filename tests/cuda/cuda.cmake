if(NOT TARGET halocline-cuda)
  return()
endif()
set(here ${CMAKE_CURRENT_LIST_DIR})

file(GLOB mock_sources CONFIGURE_DEPENDS ${here}/mock/*.c)
add_library(cuda-mock SHARED ${mock_sources})
halocline_compile(cuda-mock)
target_include_directories(cuda-mock
  PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/addons/cuda)
target_include_directories(cuda-mock SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})
target_link_libraries(cuda-mock PRIVATE halocline Threads::Threads)

add_executable(cuda-failures ${here}/programs/failures.c)
halocline_compile(cuda-failures)
target_link_libraries(cuda-failures PRIVATE cuda-mock test-support halocline-cuda)
halocline_rank_test(cuda-failures serial 1)
halocline_rank_test(cuda-failures threads 3 ranks_per_node=1)

add_executable(cuda-many_arrays ${here}/programs/many_arrays.c)
halocline_compile(cuda-many_arrays)
target_link_libraries(cuda-many_arrays PRIVATE test-support)
halocline_test(cuda-many_arrays COMMAND cuda-many_arrays serial 1 ENVIRONMENT TEST_DEVICE=staged)

# What scripts/gpu-checks runs. Without a GPU, the tests called gpu-* are skipped.
add_custom_target(gpu-checks)
if(TARGET example-heat)
  add_dependencies(gpu-checks example-heat)
  halocline_test(gpu-heat COMMAND bash ${here}/programs.sh heat $<TARGET_FILE:example-heat> LABELS gpu)
endif()
if(TARGET halocline-command AND TARGET halocline-mpi)
  add_dependencies(gpu-checks halocline-command)
  halocline_test(gpu-bench
    COMMAND bash ${here}/programs.sh bench $<TARGET_FILE:halocline-command> LABELS gpu)
endif()

add_library(cuda-test-device OBJECT ${here}/programs/test_device.c)
halocline_compile(cuda-test-device)
target_link_libraries(cuda-test-device PUBLIC test-support halocline-cuda CUDA::cudart)

# Each program that runs on the stand-in without looking inside it is linked once more, as
# gpu-FOLDER-NAME. It runs on a GPU, and on the mock.
function(add_gpu_twins)
  get_property(tests DIRECTORY PROPERTY TESTS)
  foreach(test ${tests})
    get_test_property(${test} ENVIRONMENT environment)
    string(REGEX REPLACE "\\..*" "" program ${test})
    if(NOT environment MATCHES TEST_DEVICE OR NOT TARGET ${program} OR TARGET gpu-${program})
      continue()
    endif()
    get_target_property(source ${program} SOURCES)
    file(STRINGS ${source} looks_inside REGEX device_stand_in)
    if(looks_inside)
      continue()
    endif()
    set(twin gpu-${program})
    add_executable(${twin} $<TARGET_OBJECTS:${program}>)
    set_target_properties(${twin} PROPERTIES LINKER_LANGUAGE C)
    get_target_property(libraries ${program} LINK_LIBRARIES)
    target_link_libraries(${twin} PRIVATE cuda-test-device ${libraries})
    add_dependencies(gpu-checks ${twin})
    halocline_test(${twin}.nccl1 COMMAND ${twin} serial 1 ENVIRONMENT TEST_DEVICE=lane LABELS gpu)
    halocline_test(${twin}.threads3 COMMAND ${twin} threads 3
      ENVIRONMENT TEST_DEVICE=staged LABELS gpu)
    halocline_test(cuda-mock-${program} COMMAND ${twin} threads 3
      ENVIRONMENT TEST_DEVICE=lane LD_PRELOAD=$<TARGET_FILE:cuda-mock>)
  endforeach()
endfunction()
cmake_language(DEFER CALL add_gpu_twins)
