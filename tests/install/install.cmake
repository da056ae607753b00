if(NOT PROJECT_IS_TOP_LEVEL OR NOT TARGET halocline-command OR NOT TARGET example-heat)
  return()
endif()

set(script bash ${CMAKE_CURRENT_LIST_DIR}/install.sh)
set(folders ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set(launcher "")
if(TARGET halocline-mpi)
  set(launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
endif()

set(compilers MPIFC=$<$<BOOL:${MPI_Fortran_COMPILER}>:${MPI_Fortran_COMPILER}>)
if(TARGET halocline-fortran)
  list(APPEND compilers FC=${CMAKE_Fortran_COMPILER})
endif()

foreach(case find_package pkg_config)
  halocline_test(install-${case} COMMAND ${script} ${case} ${folders} ${launcher}
    LABELS unsanitized mpi ENVIRONMENT ${compilers})
endforeach()
foreach(case interface package fetch_content)
  halocline_test(install-${case} COMMAND ${script} ${case} ${folders} LABELS unsanitized
    ENVIRONMENT ${compilers})
endforeach()
foreach(compiler gcc clang)
  halocline_test(install-bare.${compiler} COMMAND ${script} bare ${folders} LABELS unsanitized
    ENVIRONMENT CC=${compiler})
endforeach()
