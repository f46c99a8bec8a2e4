# Distributions carry Google Benchmark only as a shared library, and only a static program runs on every target.
if(UPSI_BENCHMARK_SOURCE)
  file(GLOB library ${UPSI_BENCHMARK_SOURCE}/src/*.cc)
  list(FILTER library EXCLUDE REGEX "benchmark_main[.]cc$")
  add_library(upsi_benchmark STATIC EXCLUDE_FROM_ALL ${library})
  target_include_directories(upsi_benchmark SYSTEM PUBLIC ${UPSI_BENCHMARK_SOURCE}/include)
  target_compile_definitions(upsi_benchmark PUBLIC BENCHMARK_STATIC_DEFINE
    PRIVATE HAVE_POSIX_REGEX BENCHMARK_VERSION="packaged")
  # The timed loop is in its header, so this only shortens the build.
  target_compile_options(upsi_benchmark PRIVATE -O0 -w)
  add_library(benchmark::benchmark ALIAS upsi_benchmark)
else()
  find_package(benchmark REQUIRED)
endif()
find_package(nlohmann_json REQUIRED)

# Targets ask any program for the party's file server and self-test, so it has the party's code behind a main() of its own.
file(GLOB suites CONFIGURE_DEPENDS *.cc)
add_executable(upsi-micro EXCLUDE_FROM_ALL ${suites} $<TARGET_OBJECTS:upsi_main>)
target_link_options(upsi-micro PRIVATE LINKER:--wrap=main,--defsym=__wrap_main=MicroMain)
target_link_libraries(upsi-micro PRIVATE upsi nlohmann_json::nlohmann_json benchmark::benchmark)
if(UPSI_BENCHMARK_SOURCE)
  find_package(PkgConfig REQUIRED)
  get_target_property(headers upsi_dependencies INTERFACE_INCLUDE_DIRECTORIES)
  link_like_the_party(upsi-micro)
else()
  find_package(OpenSSL REQUIRED)
  target_link_libraries(upsi-micro PRIVATE upsi_dependencies OpenSSL::SSL)
endif()
