pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET GLOBAL libedit)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/mumps.c$")
add_executable(pdec ${sources})
set_target_properties(pdec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# It sees the public header alone.
target_include_directories(pdec PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(pdec PRIVATE $<LINK_ONLY:pdec_api> PkgConfig::EDIT m)

# Optional; -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON leaves it out.
find_package(MPI COMPONENTS C)
if(MPI_C_FOUND)
  target_compile_definitions(pdec PRIVATE PDEC_MPI PDEC_MPI_LAUNCHER="${MPIEXEC_EXECUTABLE}")
  target_link_libraries(pdec PRIVATE MPI::MPI_C)
endif()

# Optional too; -DPDEC_MUMPS=OFF leaves it out. It is loaded only under mpirun.
find_library(DMUMPS_LIBRARY dmumps)
find_library(ZMUMPS_LIBRARY zmumps)
option(PDEC_MUMPS "Share the sparse systems of patches among MPI ranks, if MUMPS is found" ON)
if(PDEC_MUMPS AND MPI_C_FOUND AND DMUMPS_LIBRARY AND ZMUMPS_LIBRARY)
  target_sources(pdec PRIVATE mumps.c)
  foreach(kind DMUMPS ZMUMPS)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${${kind}_LIBRARY} OUTPUT_VARIABLE headers)
    string(REGEX MATCH "SONAME +([^\n]+)" line "${headers}")
    target_compile_definitions(pdec PRIVATE PDEC_${kind}_LIBRARY="${CMAKE_MATCH_1}")
  endforeach()
  set_property(TARGET pdec PROPERTY HAS_MUMPS ON)
endif()
