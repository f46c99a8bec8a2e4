# Compiles plug-ins for each code path. Call these after the plug-ins' own CMakeLists.txt have been read.

# An object library with the include folders, definitions and options that the plug-ins gave to upsi-party.
function(add_plugin_objects target path)
  add_objects_for_path(${target} ${path} ${ARGN})
  foreach(property IN ITEMS INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS COMPILE_FEATURES)
    set_property(TARGET ${target} APPEND PROPERTY ${property} $<TARGET_PROPERTY:upsi-party,${property}>)
  endforeach()
  # They may generate headers.
  get_target_property(dependencies upsi-party MANUALLY_ADDED_DEPENDENCIES)
  if(dependencies)
    add_dependencies(${target} ${dependencies})
  endif()
endfunction()

# Adds to upsi-party a copy of C sources and Rust crates in which all code may use the features of `path`.
# The copy's symbols are local, so the linker cannot give its code to another path. Its constructors do not run before
# main(): protocols/plugin/c_copies.h runs them if `path` is the active one, and they register the copy's OPRFs.
function(add_copy path sources crates)
  add_plugin_objects(copy_${path} ${path} ${sources})
  if(path STREQUAL neon)
    # The intrinsics of GCC 12 need "crypto", which is its name for both features.
    set(flags -march=armv8-a+crypto)
  else()
    list(TRANSFORM features_${path} PREPEND -m OUTPUT_VARIABLE flags)
  endif()
  target_compile_options(copy_${path} PRIVATE ${flags})

  set(archives "")
  foreach(folder IN LISTS crates)
    list(LENGTH archives number)
    add_crate(crate${number}_${path} "${folder}" ${path})
    list(APPEND archives "${CMAKE_BINARY_DIR}/crate${number}_${path}.a")
  endforeach()

  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/copy.ld.in" copy_${path}.ld @ONLY)
  # Without section groups, since the linker keeps only one group of each name.
  add_custom_command(OUTPUT copy_${path}.o
    COMMAND "${CMAKE_LINKER}" -r -T copy_${path}.ld $<TARGET_OBJECTS:copy_${path}> ${archives} -o copy_${path}.o
    COMMAND "${CMAKE_OBJCOPY}" --keep-global-symbol=upsi_constructors_${path} --remove-section=.group --strip-debug
      copy_${path}.o
    DEPENDS copy_${path} $<TARGET_OBJECTS:copy_${path}> ${archives} "${CMAKE_BINARY_DIR}/copy_${path}.ld"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(upsi-party PRIVATE "${CMAKE_BINARY_DIR}/copy_${path}.o")
endfunction()
