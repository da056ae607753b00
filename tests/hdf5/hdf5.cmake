if(NOT TARGET halocline-hdf5)
  return()
endif()

# These tests read and alter files with HDF5 itself.
find_package(HDF5 QUIET COMPONENTS C)
target_link_libraries(hdf5-round_trips PRIVATE HDF5::HDF5)
target_link_libraries(hdf5-faults PRIVATE HDF5::HDF5)
target_compile_definitions(hdf5-samples
  PRIVATE STORED_CHECKPOINT="${CMAKE_CURRENT_LIST_DIR}/version1.h5")

find_program(HALOCLINE_READERS_PYTHON python3 HINTS /usr/bin
  DOC "The Python in which the tests look for h5py and VTK")
set_tests_properties(hdf5-samples PROPERTIES FIXTURES_SETUP hdf5-samples)
foreach(reader h5py vtk)
  halocline_test(hdf5-${reader} LABELS unsanitized
    COMMAND ${HALOCLINE_READERS_PYTHON} ${CMAKE_CURRENT_LIST_DIR}/readers.py ${reader} checkpoints)
  set_tests_properties(hdf5-${reader} PROPERTIES FIXTURES_REQUIRED hdf5-samples)
endforeach()

if(TARGET example-heat)
  set(heat $<TARGET_FILE:example-heat>)
  set(four_ranks ${heat} --threads 4)
  set(label threads)
  if(TARGET halocline-mpi)
    set(four_ranks ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 ${heat})
    set(label mpi)
  endif()
  halocline_test(hdf5-restart LABELS ${label}
    COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/restart.sh ${heat} ${four_ranks})
endif()
if(TARGET halocline-command)
  halocline_test(hdf5-check COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/check.sh
    $<TARGET_FILE:halocline-command> ${CMAKE_CURRENT_LIST_DIR}/version1.h5)
endif()
