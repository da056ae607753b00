find_package(HDF5 1.10.7 QUIET COMPONENTS C)
find_package(ZLIB QUIET)
find_path(ISAL_INCLUDE_DIR isa-l/crc.h)
find_library(ISAL_LIBRARY isal)
if(NOT HDF5_FOUND OR NOT ZLIB_FOUND OR NOT ISAL_INCLUDE_DIR OR NOT ISAL_LIBRARY)
  set(HALOCLINE_HDF5_NEEDS "HDF5 1.10.7, zlib or ISA-L" PARENT_SCOPE)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
halocline_library(halocline-hdf5 ${sources})
target_include_directories(halocline-hdf5 SYSTEM PRIVATE ${ISAL_INCLUDE_DIR})
target_link_libraries(halocline-hdf5
  PRIVATE HDF5::HDF5 ZLIB::ZLIB ${ISAL_LIBRARY} Threads::Threads)
if(HDF5_IS_PARALLEL AND TARGET halocline-mpi) # its header includes mpi.h
  target_link_libraries(halocline-hdf5 PRIVATE halocline-mpi)
endif()
