find_path(CGNS_INCLUDE_DIR cgns_io.h)
find_library(CGNS_LIBRARY cgns)
if(NOT CGNS_INCLUDE_DIR OR NOT CGNS_LIBRARY)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
halocline_library(halocline-cgns ${sources})
target_include_directories(halocline-cgns SYSTEM PRIVATE ${CGNS_INCLUDE_DIR})
target_link_libraries(halocline-cgns PRIVATE ${CGNS_LIBRARY} Threads::Threads m)

# CGNS 3 reads ADF files only through these calls, and CGNS 4 has removed them.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_INCLUDES ${CGNS_INCLUDE_DIR})
set(CMAKE_REQUIRED_LIBRARIES ${CGNS_LIBRARY})
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(cgio_read_all_data cgns_io.h CGNS_HAS_UNTYPED_READS)
target_compile_definitions(halocline-cgns
  PRIVATE $<$<BOOL:${CGNS_HAS_UNTYPED_READS}>:HC_CGIO_UNTYPED_READS>)
