find_package(MPI 3.1 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
halocline_library(halocline-mpi ${sources})
target_link_libraries(halocline-mpi PUBLIC MPI::MPI_C)
# C++ programs would otherwise need the C++ bindings that MPI 3 removed.
target_compile_definitions(halocline-mpi INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
