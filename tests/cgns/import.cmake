# This test writes its files with the CGNS library.
if(TARGET cgns-import)
  target_include_directories(cgns-import SYSTEM PRIVATE ${CGNS_INCLUDE_DIR})
  target_link_libraries(cgns-import PRIVATE ${CGNS_LIBRARY})
endif()
