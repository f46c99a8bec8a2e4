# The libFuzzer programs. docs/development.md says how to run them.
find_package(nlohmann_json REQUIRED)
add_library(upsi_fuzz OBJECT target.cc line.cc)
target_link_libraries(upsi_fuzz PUBLIC upsi_dependencies)

foreach(name IN ITEMS frames messages filters state service)
  add_executable(fuzz-${name} ${name}.cc $<TARGET_OBJECTS:upsi_fuzz>)
  target_link_libraries(fuzz-${name} PRIVATE upsi upsi_dependencies OpenSSL::SSL)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer LINKER:--wrap=recv,--wrap=send,--wrap=getrandom)
  list(APPEND programs fuzz-${name})
endforeach()
target_sources(fuzz-frames PRIVATE traces.cc ../protocols/party/job.cc)
target_link_libraries(fuzz-frames PRIVATE nlohmann_json::nlohmann_json upsi_link)
add_custom_target(fuzzers DEPENDS ${programs})
