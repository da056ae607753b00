# The manual's tests compile their own programs, so only a preset that runs them pays for that.
find_program(HALOCLINE_DOCS_PYTHON python3 HINTS /usr/bin)
foreach(target halocline-mpi halocline-hdf5 halocline-cgns halocline-command example-heat)
  if(NOT TARGET ${target} OR NOT HALOCLINE_DOCS_PYTHON OR CMAKE_C_FLAGS MATCHES -fsanitize)
    halocline_test(docs LABELS unsanitized
      COMMAND sh -c "echo 'SKIPPED: needs Python, ${target} and no sanitizer' && exit 77")
    return()
  endif()
endforeach()

set(here ${CMAKE_CURRENT_LIST_DIR})
add_executable(docs-wing ${here}/programs/wing.c)
halocline_compile(docs-wing)
target_include_directories(docs-wing SYSTEM PRIVATE ${CGNS_INCLUDE_DIR})
target_link_libraries(docs-wing PRIVATE ${CGNS_LIBRARY})

set(environment BUILD=${PROJECT_BINARY_DIR} WING=${CMAKE_CURRENT_BINARY_DIR}/docs-wing
  CC=${CMAKE_C_COMPILER} MPICC=${MPI_C_COMPILER} MPIEXEC=${MPIEXEC_EXECUTABLE} FC= MPIFC= NVCC=
  PYTHON= PYTHONPATH=${PROJECT_BINARY_DIR}/python OPENBLAS_NUM_THREADS=1
  PYTHONPYCACHEPREFIX=${PROJECT_SOURCE_DIR}/build/python/bytecode)
if(TARGET halocline-fortran)
  find_program(HALOCLINE_DOCS_MPIFC mpifort${MPI_EXECUTABLE_SUFFIX})
  list(APPEND environment FC=${CMAKE_Fortran_COMPILER})
  if(HALOCLINE_DOCS_MPIFC)
    list(APPEND environment MPIFC=${HALOCLINE_DOCS_MPIFC})
  endif()
endif()
if(TARGET halocline-cuda)
  list(APPEND environment NVCC=${CMAKE_CUDA_COMPILER})
endif()
if(EXISTS ${PROJECT_SOURCE_DIR}/build/python/venv/requirements.txt)
  list(APPEND environment PYTHON=${PROJECT_SOURCE_DIR}/build/python/venv/bin/python)
endif()

halocline_test(docs-references COMMAND ${HALOCLINE_DOCS_PYTHON} ${here}/references.py
  LABELS unsanitized ENVIRONMENT ${environment})
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
  get_filename_component(name ${page} NAME_WE)
  file(STRINGS ${page} languages REGEX "^ *(```|~~~) *[a-z]")
  list(FILTER languages EXCLUDE REGEX "(sh|text)$")
  file(GLOB scaffolds ${here}/pages/${name}.*)
  if(languages OR scaffolds)
    halocline_test(docs-${name} COMMAND ${HALOCLINE_DOCS_PYTHON} ${here}/snippets.py ${page}
      LABELS unsanitized ENVIRONMENT ${environment})
  endif()
endforeach()
