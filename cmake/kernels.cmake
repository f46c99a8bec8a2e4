# The code paths, and how a kernel is compiled for each. The built-in kernels and a plug-in's both go through here.
set(kernel_pattern "_kernel[.]cc$")

# For each path, the CPU features that core/cpu.cc checks for, by the names that GCC and Clang give them.
# They are the flags of C and Rust plug-ins. C++ kernels take their features from a pragma: core/simd.h says why.
set(code_paths portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND code_paths avx2 vaes avx512)
  set(features_avx2 avx2 bmi2 aes pclmul)
  set(features_vaes ${features_avx2} vaes vpclmulqdq)
  set(features_avx512 ${features_vaes} avx512f avx512bw avx512vl)
  # Without it GCC copies a vector in pieces of 16 bytes, and the next load of the whole stalls.
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-mmove-max=512 UPSI_HAS_MOVE_MAX)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND code_paths neon)
  set(features_neon aes sha2)
endif()

# An object library of sources that are compiled for one code path.
function(add_objects_for_path target path)
  add_library(${target} OBJECT ${ARGN})
  target_compile_definitions(${target} PRIVATE UPSI_PATH_${path})
  target_link_libraries(${target} PRIVATE upsi_dependencies)
  # Kernels have no branch for a fuzzer to steer by, and are most of its time.
  if(UPSI_FUZZ AND UPSI_SANITIZE)
    target_compile_options(${target} PRIVATE -fno-sanitize=fuzzer-no-link,undefined)
  endif()
  if(path MATCHES "avx|vaes" AND UPSI_HAS_MOVE_MAX AND NOT UPSI_LINT)
    target_compile_options(${target} PRIVATE -mmove-max=512 -mstore-max=512)
  endif()
endfunction()
