pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
target_link_libraries(diagnosis-timers PRIVATE PkgConfig::jansson)
target_compile_definitions(diagnosis-limits PRIVATE HINTS_PAGE="${PROJECT_SOURCE_DIR}/docs/hints.md")

add_executable(diagnosis-hangs ${CMAKE_CURRENT_LIST_DIR}/programs/hangs.c)
halocline_compile(diagnosis-hangs)
target_link_libraries(diagnosis-hangs PRIVATE test-support)
halocline_rank_test(diagnosis-hangs threads 3)
halocline_rank_test(diagnosis-hangs threads 3 ranks_per_node=2)
halocline_rank_test(diagnosis-hangs mpi 3 shared_memory=false)

# The hints that look for mistakes must find none in right programs, and change no result.
foreach(program comm-collectives exchange-index grid-copy grid-halo_oracle grid-reduce)
  halocline_rank_test(${program} threads 3 ranks_per_node=2,check=true,poison=true,trace=100)
endforeach()
