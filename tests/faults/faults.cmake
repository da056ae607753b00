# These programs take longer than most, so each runs on a few chosen back ends and routes.
foreach(program constructors node soak)
  add_executable(faults-${program} ${CMAKE_CURRENT_LIST_DIR}/programs/${program}.c)
  halocline_compile(faults-${program})
  target_link_libraries(faults-${program} PRIVATE test-support)
endforeach()

halocline_link_addons(faults-constructors hdf5)
halocline_rank_test(faults-constructors threads 3 ranks_per_node=2)
halocline_rank_test(faults-constructors mpi 2)

target_sources(faults-soak PRIVATE
  ${CMAKE_CURRENT_LIST_DIR}/programs/soak_ranks.c ${CMAKE_CURRENT_LIST_DIR}/programs/soak_grids.c)
halocline_rank_test(faults-soak threads 2)
halocline_rank_test(faults-soak threads 5)
halocline_rank_test(faults-soak mpi 3)

set(node $<TARGET_FILE:faults-node>)
halocline_test(faults-node.segments COMMAND ${node} mpi 3 segments_* MPI 3)
halocline_test(faults-node.threads8 COMMAND ${node} threads 8 waits_* LABELS unsanitized)
halocline_test(faults-node.mpi8 COMMAND ${node} mpi 8 waits_* MPI 8)
if(TARGET halocline-mpi)
  halocline_test(faults-node.own_shm LABELS mpi
    COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/node.sh
      ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${node} mpi 2)
endif()
