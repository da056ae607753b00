# Past 16 members, of all ranks or of the leaders, the collectives change their algorithms.
halocline_rank_test(comm-collectives threads 3)
halocline_rank_test(comm-collectives threads 5)
halocline_rank_test(comm-collectives threads 19)
halocline_rank_test(comm-collectives threads 7 ranks_per_node=3)
halocline_rank_test(comm-collective_rules threads 18)

if(TARGET mpi-collectives)
  foreach(ranks 1 2 3 5 8)
    halocline_rank_test(mpi-collectives mpi ${ranks})
  endforeach()
  halocline_rank_test(comm-collectives mpi 5 ranks_per_node=2)
  halocline_rank_test(comm-collectives mpi 3 ranks_per_node=1)
  halocline_rank_test(comm-collectives mpi 3 ranks_per_node=2,native_collectives=true)
endif()

# Once by each route: channels, and the messages of either back end.
foreach(run "mpi;true" "mpi;false" "threads;false")
  list(POP_FRONT run backend shared)
  set(launcher "")
  if(backend STREQUAL mpi)
    set(launcher MPI 2)
  endif()
  halocline_test(comm-collective_limits.${backend}2.shared_memory=${shared}
    COMMAND $<TARGET_FILE:comm-collective_limits> ${backend} 2 ${launcher} LABELS unsanitized
    ENVIRONMENT HALOCLINE_TEST_LARGE=1 HALOCLINE_INFO=shared_memory=${shared})
endforeach()
