# Libraries that are linked if installed; see docs/protocols/backends.md. This sets backend_objects and
# backend_libraries. Without a library, its files in protocols/backends only say that it is absent.
set(backend_objects $<TARGET_OBJECTS:upsi_backends>)
set(backend_libraries "")
list(REMOVE_ITEM backend_sources backends/libote_bridge.cc)
add_library(upsi_backends OBJECT ${backend_sources})
target_link_libraries(upsi_backends PRIVATE upsi_dependencies)

# The variables name the host's libraries.
if(CMAKE_CROSSCOMPILING OR UPSI_LINT)
  return()
endif()

# Every build first notes the variables in a file, and a change of that file configures anew.
set(note_roots ${CMAKE_COMMAND} -DFILE=${CMAKE_CURRENT_BINARY_DIR}/backend-roots
  -P ${CMAKE_CURRENT_LIST_DIR}/backend_roots.cmake)
execute_process(COMMAND ${note_roots})
if(CMAKE_GENERATOR STREQUAL "Ninja")
  add_custom_command(OUTPUT every-build COMMAND ${CMAKE_COMMAND} -E true COMMENT "Looking for back ends")
  set_source_files_properties(every-build PROPERTIES SYMBOLIC ON)
  add_custom_command(OUTPUT backend-roots COMMAND ${note_roots} DEPENDS every-build COMMENT "Noting them" VERBATIM)
  add_custom_target(upsi_backend_roots DEPENDS backend-roots)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/backend-roots)
endif()

function(refuse_backend variable why)
  message(FATAL_ERROR "${variable}=$ENV{${variable}} ${why}\nSee docs/protocols/backends.md, or unset ${variable} to build without.")
endfunction()

# Sets `result` to the first of the paths that exists under the root in `variable`.
function(find_in_root result variable)
  foreach(path IN LISTS ARGN)
    get_filename_component(path "$ENV{${variable}}/${path}" ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
    if(EXISTS "${path}")
      set(${result} "${path}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  list(JOIN ARGN ", " paths)
  refuse_backend(${variable} "has none of: ${paths}. ${hint}")
endfunction()

# Compiles `source` with `macro` against the header, and sets `archive` to the archive's path.
function(find_miracl variable source macro header archive hint)
  find_in_root(header ${variable} ${header} include/${header} c/${header})
  find_in_root(archive ${variable} ${archive} lib${archive} lib/${archive} lib/lib${archive} c/${archive})
  get_filename_component(headers "${header}" DIRECTORY)
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS ${macro} COMPILE_OPTIONS "-isystem;${headers}")
  set(archive "${archive}" PARENT_SCOPE)
endfunction()

if(NOT "$ENV{MIRACL_ROOT}" STREQUAL "")
  find_miracl(MIRACL_ROOT backends/miracl_core.cc UPSI_WITH_MIRACL_CORE ecp_NIST256.h core.a
    "It is for the C version of MIRACL Core with the curve NIST256; classic MIRACL goes into MIRACL_CLASSIC_ROOT.")
  # Core and OpenSSL both define RAND_seed, AES_encrypt and more. As one object, it shows only the curve's names.
  set(core ${CMAKE_CURRENT_BINARY_DIR}/miracl_core_library.o)
  add_custom_command(OUTPUT ${core}
    COMMAND ${CMAKE_LINKER} -r -u ECP_NIST256_generator "${archive}" -o ${core}
    COMMAND ${CMAKE_OBJCOPY} --wildcard -G "ECP_NIST256_*" -G "BIG_256_56_*" ${core}
    DEPENDS "${archive}" COMMENT "Hiding MIRACL Core's other names" VERBATIM)
  add_custom_target(upsi_miracl_core DEPENDS ${core})
  add_dependencies(upsi_backends upsi_miracl_core)
  list(APPEND backend_objects ${core})
endif()
if(NOT "$ENV{MIRACL_CLASSIC_ROOT}" STREQUAL "")
  find_miracl(MIRACL_CLASSIC_ROOT backends/miracl_classic.cc UPSI_WITH_MIRACL_CLASSIC miracl.h miracl.a "")
  list(APPEND backend_libraries "${archive}")
endif()
# With the sanitizers a Buffer comes from the heap, without the alignment that libOTe needs.
if(NOT "$ENV{LIBOTE_ROOT}" STREQUAL "" AND NOT UPSI_SANITIZE)
  include(${CMAKE_CURRENT_LIST_DIR}/libote.cmake)
endif()
