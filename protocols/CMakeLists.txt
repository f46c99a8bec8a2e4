# The folders are layers, and each uses only those above it:
#
#   core                blocks, AES, hashes, randomness, the vector layer and the registry of parts
#   net                 Channel, which frames and counts messages over a Transport
#   group, ot, garble   groups, oblivious transfer and garbled circuits
#   oprf, filter        OPRFs and filters
#   pir, lookup         the building blocks of PIR, with its lattice arithmetic; the lookups
#   backends            adapters to libOTe and MIRACL
#   psi, drivers        Protocol and the driver that joins any parts; DH-PSI and PIR-PSI
#   state               stored state and query limits
#   session             Client, Server and SecondServer: the handshake and the order of phases
#   service, library    the client of a long-running server, and its C interface; libupsi ends here
#   serve               the long-running server: TLS, limits and the editions of its set
#   plugin              the plug-in header, the C ABI and the conformance suite
#   workload            synthetic sets, set files and the database cache
#   load                the simulated clients of `upsi load`
#   party               main(), which speaks JSON and times each step

include(../cmake/party.cmake)
include(../cmake/kernels.cmake)
find_package(nlohmann_json 3.10 REQUIRED)

# A file's folder and name say what it is, so that a new part is one new file and nothing else.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cc)
macro(take_sources into pattern)
  set(${into} ${sources})
  list(FILTER ${into} INCLUDE REGEX ${pattern})
  list(FILTER sources EXCLUDE REGEX ${pattern})
endmacro()
take_sources(library_test_sources "^(session|library)/.*_test\\.cc$")
take_sources(test_sources "_test\\.cc$|^testing/")
take_sources(backend_sources "^backends/")
take_sources(kernel_sources ${kernel_pattern})
take_sources(library_sources "^library/")
take_sources(party_sources "^party/")
take_sources(benchmark_sources "^(serve|plugin|workload|load)/")

# Parsing the standard library is half of most files' time.
function(precompile target)
  if(UPSI_PRECOMPILE AND NOT UPSI_LINT)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <chrono> <functional> <map> <memory> <optional>
      <ranges> <span> <stdexcept> <string> <variant> <vector> ${ARGN})
  endif()
endfunction()

# Object files and no archive: a linker would drop the parts, which nothing names.
add_library(upsi_objects OBJECT ${sources})
target_link_libraries(upsi_objects PRIVATE upsi_dependencies)
precompile(upsi_objects)
# The time of its short loops changes by 10% with their place in a cache line, which any other change would move.
set_source_files_properties(filter/bloom_table.cc PROPERTIES COMPILE_OPTIONS -falign-functions=64)
# CMake counts the precompiled header among the objects.
set(objects "$<FILTER:$<TARGET_OBJECTS:upsi_objects>,EXCLUDE,[.][gp]ch$>")

# Every kernel, once for each code path. See core/simd.h.
foreach(path IN LISTS code_paths)
  add_objects_for_path(upsi_${path} ${path} ${kernel_sources})
  list(APPEND objects $<TARGET_OBJECTS:upsi_${path}>)
endforeach()
include(../cmake/backends.cmake)
add_subdirectory(library)
list(APPEND objects ${backend_objects})
set(objects_without_benchmark ${objects})

# The target `upsi` adds what an app does not need: the server, plug-in support and workloads.
add_library(upsi_benchmark_objects OBJECT ${benchmark_sources})
target_link_libraries(upsi_benchmark_objects PRIVATE upsi_dependencies)
precompile(upsi_benchmark_objects)
list(APPEND objects "$<FILTER:$<TARGET_OBJECTS:upsi_benchmark_objects>,EXCLUDE,[.][gp]ch$>")
add_library(upsi INTERFACE)
target_link_libraries(upsi INTERFACE ${objects} ${backend_libraries})

add_library(upsi_main OBJECT ${party_sources})
target_link_libraries(upsi_main PRIVATE upsi_dependencies nlohmann_json::nlohmann_json)
# As one unit, since instantiating the JSON library is most of each file's time.
if(NOT UPSI_LINT)
  set_target_properties(upsi_main PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(STRIP "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" flags)
target_compile_definitions(upsi_main PRIVATE
  "UPSI_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"" "UPSI_FLAGS=\"${flags}\"")

add_executable(upsi-party $<TARGET_OBJECTS:upsi_main>)
target_link_libraries(upsi-party PRIVATE upsi)
link_like_the_party(upsi-party)
install(TARGETS upsi-party DESTINATION upsi_bench/bin)

# The kit from which cmake/plugins links the party again, with plug-ins: all objects, and how they were built.
add_library(upsi_kit STATIC $<TARGET_OBJECTS:upsi_main> ${objects})
set_target_properties(upsi_kit PROPERTIES ARCHIVE_OUTPUT_DIRECTORY kit LINKER_LANGUAGE CXX)
add_dependencies(upsi-party upsi_kit)
set(settings "")
foreach(name IN ITEMS CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_TOOLCHAIN_FILE UPSI_ARM64_SYSROOT UPSI_ARM64_TOOLCHAIN
    UPSI_STATIC UPSI_SANITIZE backend_libraries)
  if(NOT "${${name}}" STREQUAL "")
    string(APPEND settings "set(${name} [[${${name}}]] CACHE STRING \"\")\n")
  endif()
endforeach()
file(GENERATE OUTPUT kit/settings.cmake CONTENT "${settings}")
install(FILES $<TARGET_FILE:upsi_kit> ${CMAKE_CURRENT_BINARY_DIR}/kit/settings.cmake DESTINATION upsi_bench/kit)

if(UPSI_TESTS)
  add_library(upsi_tests OBJECT ${test_sources})
  target_link_libraries(upsi_tests PUBLIC upsi_dependencies GTest::gmock_main)
  # Only where it is read: a file that is compiled with the checkout's path misses the cache in every other checkout.
  set_source_files_properties(garble/garbler_test.cc testing/vectors.cc PROPERTIES
    COMPILE_DEFINITIONS UPSI_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  # Optimising GoogleTest's macros takes longer than the tests do.
  target_compile_options(upsi_tests PRIVATE -O0)
  precompile(upsi_tests <gmock/gmock.h> <random>)
  # The library comes first: of an inline function the linker keeps the first copy, and the tests' is slow.
  add_executable(upsi-tests ${objects} "$<FILTER:$<TARGET_OBJECTS:upsi_tests>,EXCLUDE,[.][gp]ch$>")
  target_link_libraries(upsi-tests PRIVATE ${backend_libraries} upsi_dependencies OpenSSL::SSL GTest::gmock_main)
  if(NOT CMAKE_CROSSCOMPILING_EMULATOR)
    gtest_discover_tests(upsi-tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
  else()
    # A few shards, because an emulator translates the program anew for each process.
    foreach(shard RANGE 3)
      add_test(NAME Shard${shard} COMMAND upsi-tests --gtest_brief=1)
      set_tests_properties(Shard${shard} PROPERTIES TIMEOUT 1800
        ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}")
    endforeach()
  endif()

  # The tests of the session layer and of upsi.h link no benchmark code, as an app does not.
  add_executable(upsi-library-tests ${objects_without_benchmark} $<TARGET_OBJECTS:upsi_library_objects>
    ${library_test_sources})
  target_compile_options(upsi-library-tests PRIVATE -O0)
  target_link_libraries(upsi-library-tests PRIVATE ${backend_libraries} upsi_dependencies GTest::gmock_main)
  add_dependencies(upsi-tests upsi-library-tests)
  add_test(NAME Library COMMAND upsi-library-tests --gtest_brief=1)
  set_tests_properties(Library PROPERTIES TIMEOUT 1800)

  add_test(NAME IncludesFollowTheOrderOfFolders
    COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)

  # On CPUs that lack the wider instructions, none of them may be reached.
  if(avx2 IN_LIST code_paths AND NOT UPSI_SANITIZE)
    foreach(cpu IN ITEMS qemu64 Haswell)
      add_test(NAME OlderCpu.${cpu} COMMAND sh -c
        "command -v qemu-x86_64 || { echo 'skipped: qemu-user is not installed'; exit 77; }; \"$@\"" --
        qemu-x86_64 -cpu ${cpu} $<TARGET_FILE:upsi-tests>
        --gtest_filter=Aes*:Tccr*:Gf128*:Transpose*:*ObliviousEqualsPlainOnEveryCodePath*)
      set_tests_properties(OlderCpu.${cpu} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
  endif()
endif()
