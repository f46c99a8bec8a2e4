# The party's libraries and how it is linked, with or without plug-ins.
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium>=1.0.18)

# The same objects go into the party and into the shared library for apps.
add_compile_options(-fPIC -fno-semantic-interposition)

add_library(upsi_dependencies INTERFACE)
cmake_path(SET headers NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../protocols")
target_include_directories(upsi_dependencies INTERFACE "${headers}")
target_link_libraries(upsi_dependencies INTERFACE OpenSSL::Crypto PkgConfig::SODIUM Threads::Threads)

# Static, it runs on any host and in an empty image. The sanitizers need the dynamic loader.
function(link_like_the_party target)
  if(NOT UPSI_STATIC OR UPSI_SANITIZE)
    target_link_libraries(${target} PRIVATE upsi_dependencies OpenSSL::SSL)
    return()
  endif()
  pkg_check_modules(ARCHIVES REQUIRED libssl libcrypto libsodium)
  target_include_directories(${target} PRIVATE "${headers}" ${ARCHIVES_INCLUDE_DIRS})
  target_link_directories(${target} PRIVATE ${ARCHIVES_STATIC_LIBRARY_DIRS})
  target_link_libraries(${target} PRIVATE ${ARCHIVES_STATIC_LIBRARIES} Threads::Threads)
  # OpenSSL names these for providers and sockets, which we do not use. They would need glibc's shared libraries.
  foreach(function IN ITEMS dlopen getaddrinfo gethostbyname)
    target_link_options(${target} PRIVATE LINKER:--wrap=${function},--defsym=__wrap_${function}=abort)
  endforeach()
  target_link_options(${target} PRIVATE -static)
endfunction()
