# The Python package: its sources, the headers' declarations for cffi, and the libraries in lib/.
# pip builds this for the wheel. For the tests, the build tree gets an importable package of links.
set(package ${CMAKE_CURRENT_BINARY_DIR}/halocline)
file(MAKE_DIRECTORY ${package})

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/halocline/*.h)
add_custom_command(OUTPUT ${package}/_ffi.py DEPENDS declare.py ${headers} VERBATIM
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/declare.py
    ${CMAKE_C_COMPILER} ${PROJECT_SOURCE_DIR}/include ${package}/_ffi.py)
add_custom_target(halocline-python ALL DEPENDS ${package}/_ffi.py)

get_property(libraries GLOBAL PROPERTY HALOCLINE_LIBRARIES)
list(FILTER libraries EXCLUDE REGEX fortran)
add_dependencies(halocline-python ${libraries})

if(SKBUILD)
  # A wheel cannot hold symbolic links, so each library goes by its one full name.
  set_target_properties(${libraries} PROPERTIES SOVERSION ${PROJECT_VERSION})
  install(TARGETS ${libraries} LIBRARY DESTINATION halocline/lib COMPONENT python NAMELINK_SKIP)
  install(FILES ${package}/_ffi.py DESTINATION halocline COMPONENT python)
else()
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} halocline/*.py)
  foreach(source ${sources})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source}
      SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)

  add_library(python-bench-loop MODULE bench/loop.c)
  halocline_compile(python-bench-loop)
  target_link_libraries(python-bench-loop PRIVATE halocline)
  set_target_properties(python-bench-loop PROPERTIES
    PREFIX "" OUTPUT_NAME bench_loop LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(halocline-python python-bench-loop)
endif()
