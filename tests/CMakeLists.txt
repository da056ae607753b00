# Every tests/FOLDER/NAME.c is a program FOLDER-NAME. One that uses RANK_TEST runs on every back end
# and route; any other runs once. A folder named after an add-on needs that add-on, and those in
# mpi/ run on MPI alone. A tests/FOLDER/*.cmake file may add more runs, or tests of another kind.
find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test-support STATIC ${support_sources})
halocline_compile(test-support)
target_include_directories(test-support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test-support PUBLIC halocline PkgConfig::cmocka Threads::Threads m)
target_compile_options(test-support PUBLIC $<$<COMPILE_LANGUAGE:C>:-O1>) # tests compile sooner
if(TARGET halocline-mpi)
  find_package(MPI QUIET COMPONENTS C)
  target_link_libraries(test-support PUBLIC halocline-mpi)
  target_compile_definitions(test-support PUBLIC TEST_WITH_MPI)
endif()

# Keeps either MPI on shared memory and loopback, and lets it start more ranks than there are cores.
set(mpi_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_osc=sm
  OMPI_MCA_mca_base_param_files=${CMAKE_CURRENT_SOURCE_DIR}/support/openmpi.conf
  OMPI_MCA_oob_tcp_if_include=lo UCX_TLS=self,sm HYDRA_IFACE=lo
  HWLOC_COMPONENTS=-opencl,-gl,-cuda,-nvml)

# halocline_test(NAME COMMAND ... [LABELS ...] [ENVIRONMENT ...] [MPI RANKS]); exit code 77 = skipped.
function(halocline_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" MPI "COMMAND;LABELS;ENVIRONMENT")
  if(arg_MPI AND NOT TARGET halocline-mpi)
    return()
  elseif(arg_MPI)
    list(PREPEND arg_COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${arg_MPI})
    list(APPEND arg_LABELS mpi)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  list(PREPEND arg_ENVIRONMENT ${mpi_environment})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 180 SKIP_RETURN_CODE 77 LABELS "${arg_LABELS}" ENVIRONMENT "${arg_ENVIRONMENT}")
endfunction()

# halocline_rank_test(PROGRAM serial|threads|mpi RANKS [HINTS])
function(halocline_rank_test program backend ranks)
  string(JOIN . name ${program} ${backend}${ranks} ${ARGN})
  if(backend STREQUAL mpi)
    set(how MPI ${ranks})
  else()
    set(how LABELS ${backend})
  endif()
  if(ARGN) # any other run takes its hints from the test preset
    list(APPEND how ENVIRONMENT HALOCLINE_INFO=${ARGN})
  endif()
  halocline_test(${name} COMMAND $<TARGET_FILE:${program}> ${backend} ${ranks} ${how})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c)
list(FILTER sources EXCLUDE REGEX "^support/")
foreach(source ${sources})
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(stem ${source} NAME_WE)
  set(program ${folder}-${stem})
  set(addon "")
  if(EXISTS ${PROJECT_SOURCE_DIR}/addons/${folder})
    set(addon halocline-${folder})
    if(NOT TARGET ${addon})
      continue()
    endif()
  endif()
  add_executable(${program} ${source})
  halocline_compile(${program})
  target_link_libraries(${program} PRIVATE test-support ${addon})

  file(STRINGS ${source} on_ranks REGEX "RANK_TEST\\(")
  if(NOT on_ranks)
    halocline_test(${program} COMMAND ${program})
    continue()
  endif()
  if(NOT folder STREQUAL mpi)
    halocline_rank_test(${program} serial 1)
    halocline_rank_test(${program} threads 2)
    halocline_rank_test(${program} threads 8)
    halocline_rank_test(${program} threads 3 shared_memory=false)
    halocline_rank_test(${program} threads 5 ranks_per_node=2)
  endif()
  halocline_rank_test(${program} mpi 4)
  halocline_rank_test(${program} mpi 2 shared_memory=false)
  halocline_rank_test(${program} mpi 3 ranks_per_node=2)
endforeach()

file(GLOB extras CONFIGURE_DEPENDS */*.cmake)
foreach(extra ${extras})
  include(${extra})
endforeach()
