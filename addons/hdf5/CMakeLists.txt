find_package(HDF5 1.10.7 QUIET COMPONENTS C)
find_package(ZLIB QUIET)
find_path(DEFLATE_INCLUDE_DIR libdeflate.h)
find_library(DEFLATE_LIBRARY deflate)
if(NOT HDF5_FOUND OR NOT ZLIB_FOUND OR NOT DEFLATE_INCLUDE_DIR OR NOT DEFLATE_LIBRARY)
  set(HALOCLINE_HDF5_NEEDS "HDF5 1.10.7, zlib or libdeflate" PARENT_SCOPE)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
halocline_library(halocline-hdf5 ${sources})
target_include_directories(halocline-hdf5 SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR})
target_link_libraries(halocline-hdf5
  PRIVATE HDF5::HDF5 ZLIB::ZLIB ${DEFLATE_LIBRARY} Threads::Threads)
if(HDF5_IS_PARALLEL AND TARGET halocline-mpi) # its header includes mpi.h
  target_link_libraries(halocline-hdf5 PRIVATE halocline-mpi)
endif()
