# libupsi, the shared library for apps: the functions of upsi.h on the party's own `objects`. Only the tests and the
# target libupsi build it, and only the component `library` installs it.
include(CMakePackageConfigHelpers)

# Of upsi.h. An addition raises the minor number. A change that breaks apps would raise the major one, the soname.
set(interface_version 1.0)
string(REGEX MATCH "^[0-9]+" major_version ${interface_version})

list(TRANSFORM library_sources PREPEND ../)
add_library(upsi_library_objects OBJECT EXCLUDE_FROM_ALL ${library_sources})
target_link_libraries(upsi_library_objects PRIVATE upsi_dependencies)

# In this folder the back ends compile as absent. An app gets neither MIRACL's licence nor libOTe's need for a new CPU.
list(TRANSFORM backend_sources PREPEND ../)
add_library(libupsi SHARED $<TARGET_OBJECTS:upsi_library_objects> ${objects} ${backend_sources})
if(NOT UPSI_TESTS)
  set_target_properties(libupsi PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(libupsi PROPERTIES OUTPUT_NAME upsi EXPORT_NAME upsi VERSION ${interface_version}
  SOVERSION ${major_version} LINK_DEPENDS ${exports})
target_include_directories(libupsi INTERFACE $<INSTALL_INTERFACE:include>)
target_link_libraries(libupsi PRIVATE upsi_dependencies)
target_link_options(libupsi PRIVATE "LINKER:--version-script=${exports}" LINKER:--no-undefined
  # Drops the objects that no client reaches, such as the sockets of net/tcp.cc.
  LINKER:--gc-sections
  # Helper threads outlive a call, so dlclose must not unmap their code.
  LINKER:-z,nodelete
  # Older NDKs align for pages of 4 KiB.
  "$<$<PLATFORM_ID:Android>:LINKER:-z,max-page-size=65536>")

configure_file(upsi.pc.in upsi.pc @ONLY)
write_basic_package_version_file(upsi-config-version.cmake VERSION ${interface_version} COMPATIBILITY SameMajorVersion)
set(on_request COMPONENT library EXCLUDE_FROM_ALL)
install(TARGETS libupsi EXPORT upsi LIBRARY DESTINATION lib ${on_request})
install(FILES upsi.h DESTINATION include ${on_request})
install(EXPORT upsi NAMESPACE upsi:: FILE upsi-config.cmake DESTINATION lib/cmake/upsi ${on_request})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/upsi-config-version.cmake DESTINATION lib/cmake/upsi ${on_request})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/upsi.pc DESTINATION lib/pkgconfig ${on_request})
