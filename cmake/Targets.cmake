# How every target of the project is compiled and where it goes.
include(GNUInstallDirs)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

function(halocline_compile target)
  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  # Without contraction, results are the same bits whichever instructions the processor has.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:C>:-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes
      -Wno-missing-field-initializers -ffp-contract=off -fopenmp-simd -Wno-pass-failed
      $<$<BOOL:${HALOCLINE_WERROR}>:-Werror>>)
endfunction()

# The core (halocline) or an add-on (halocline-NAME, known to users as Halocline::NAME).
function(halocline_library target)
  add_library(${target} SHARED ${ARGN})
  string(REGEX REPLACE "^halocline-" "" name ${target})
  add_library(Halocline::${name} ALIAS ${target})
  halocline_compile(${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # Calls within a library go straight to their function, not through the dynamic linker's table.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:C>:-fno-semantic-interposition -fno-plt>)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  if(NOT target STREQUAL halocline)
    target_link_libraries(${target} PUBLIC halocline)
  endif()
  set_property(GLOBAL APPEND PROPERTY HALOCLINE_LIBRARIES ${target})
endfunction()
