cmake_minimum_required(VERSION 3.22)
project(Halocline VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Communication for simulations on block-structured grids")

option(HALOCLINE_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(HALOCLINE_TOOLS "Build the halocline command" ${PROJECT_IS_TOP_LEVEL})
option(HALOCLINE_TESTS "Build the tests" OFF)
option(HALOCLINE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(cmake/Targets.cmake)

file(GLOB core_sources CONFIGURE_DEPENDS src/*/*.c)
halocline_library(halocline ${core_sources})
find_package(Threads REQUIRED)
target_link_libraries(halocline PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
target_compile_definitions(halocline PRIVATE HC_VERSION="${PROJECT_VERSION}")

# Each add-on builds if its dependency is found, unless -DHALOCLINE_<NAME>=OFF.
foreach(addon mpi cgns hdf5 cuda)
  string(TOUPPER ${addon} ADDON)
  option(HALOCLINE_${ADDON} "Build the ${addon} add-on if its dependency is found" ON)
  if(HALOCLINE_${ADDON} AND EXISTS ${PROJECT_SOURCE_DIR}/addons/${addon})
    add_subdirectory(addons/${addon})
  endif()
endforeach()

if(HALOCLINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
