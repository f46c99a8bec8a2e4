# Builds the Rust crate in `folder` for one code path, as ${CMAKE_BINARY_DIR}/${name}.a.
# Cargo knows best whether there is work to do, so it always runs.
function(add_crate name folder path)
  find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
  if(NOT CARGO)
    message(FATAL_ERROR "${folder} is a Rust crate, and cargo is not installed")
  endif()
  set(triple ${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu)
  if(ANDROID)
    set(triple aarch64-linux-android)
  endif()

  # The party may run on another host, so these flags come after the user's, who may have set target-cpu=native.
  set(flags "'-Ctarget-cpu=generic'")
  if(triple MATCHES "^x86_64")
    set(flags "'-Ctarget-cpu=x86-64'")
  endif()
  foreach(feature IN LISTS features_${path})
    string(REGEX REPLACE "^pclmul$" pclmulqdq feature ${feature})
    string(APPEND flags ",'-Ctarget-feature=+${feature}'")
  endforeach()

  set(archive "${CMAKE_BINARY_DIR}/${name}.a")
  set(tree "${CMAKE_BINARY_DIR}/${name}.cargo")
  # With either variable set, Cargo would ignore --config. It appends the flags for cfg() to those for the triple.
  add_custom_target(${name}
    COMMAND "${CMAKE_COMMAND}" -E env --unset=RUSTFLAGS --unset=CARGO_ENCODED_RUSTFLAGS
      "${CARGO}" build --quiet --release --lib --target ${triple} --target-dir "${tree}"
      --config "target.'cfg(all())'.rustflags=[${flags}]"
    COMMAND sh -c [[cmp -s "$0"/*.a "$1" || cp "$0"/*.a "$1"]] "${tree}/${triple}/release" "${archive}"
    BYPRODUCTS "${archive}" WORKING_DIRECTORY "${folder}" VERBATIM)
endfunction()
