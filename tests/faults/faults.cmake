# These programs take longer than most, so each runs on a few chosen back ends and routes.
foreach(program constructors node soak)
  add_executable(faults-${program} ${CMAKE_CURRENT_LIST_DIR}/programs/${program}.c)
  halocline_compile(faults-${program})
  target_link_libraries(faults-${program} PRIVATE test-support)
endforeach()

halocline_link_addons(faults-constructors hdf5)
halocline_rank_test(faults-constructors threads 3 ranks_per_node=2)
halocline_rank_test(faults-constructors mpi 2)
# Ranks that wait for each other so often crawl if another test keeps the cores busy.
foreach(run threads3.ranks_per_node=2 mpi2)
  if(TEST faults-constructors.${run})
    set_tests_properties(faults-constructors.${run} PROPERTIES PROCESSORS 2)
  endif()
endforeach()

target_sources(faults-soak PRIVATE
  ${CMAKE_CURRENT_LIST_DIR}/programs/soak_ranks.c ${CMAKE_CURRENT_LIST_DIR}/programs/soak_grids.c)
halocline_rank_test(faults-soak threads 3)
halocline_rank_test(faults-soak mpi 2)
halocline_test(faults-soak.crowded COMMAND $<TARGET_FILE:faults-soak> threads 7 LABELS threads
  ENVIRONMENT SOAK_SEED=3 SOAK_OPERATIONS=1000)
# Open MPI then uses sockets; MPICH takes no notice.
halocline_test(faults-soak.tcp MPI 3 COMMAND $<TARGET_FILE:faults-soak> mpi 3 ENVIRONMENT
  OMPI_MCA_btl=self,tcp HALOCLINE_INFO=ranks_per_node=2 SOAK_SEED=2 SOAK_OPERATIONS=1000)
# scripts/soak makes these two long, so the waits are limited and the run is not.
foreach(run threads3 mpi2)
  if(TEST faults-soak.${run})
    set_tests_properties(faults-soak.${run} PROPERTIES TIMEOUT 3600)
    set_property(TEST faults-soak.${run} APPEND PROPERTY ENVIRONMENT HALOCLINE_INFO=timeout=100)
  endif()
endforeach()

set(node $<TARGET_FILE:faults-node>)
set(one_node ENVIRONMENT HALOCLINE_INFO=)
halocline_test(faults-node.segments COMMAND ${node} mpi 3 segments_* MPI 3 ${one_node})
halocline_test(faults-node.threads8 COMMAND ${node} threads 8 waits_* LABELS unsanitized)
halocline_test(faults-node.mpi8 COMMAND ${node} mpi 8 waits_* MPI 8 ${one_node})
if(TARGET halocline-mpi)
  halocline_test(faults-node.own_shm LABELS mpi ${one_node}
    COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/node.sh
      ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${node} mpi 2)
endif()
