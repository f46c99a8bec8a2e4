# Compiles through ccache where it is installed, unless the user has set a launcher. UPSI_PRECOMPILE says whether
# precompiled headers may be used.
set(UPSI_PRECOMPILE ON)
find_program(UPSI_CCACHE ccache)
if(CMAKE_CXX_COMPILER_LAUNCHER)
  # A cache needs special settings for precompiled headers, which the user's may lack.
  set(UPSI_PRECOMPILE OFF)
elseif(UPSI_CCACHE)
  cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH checkout)
  set(CMAKE_CXX_COMPILER_LAUNCHER env
    # Checkouts in different folders share their entries, and messages still have absolute paths.
    "CCACHE_BASEDIR=${checkout}" CCACHE_NOHASHDIR=1 CCACHE_ABSSTDERR=1
    # A miss does not run the preprocessor a second time.
    CCACHE_DEPEND=1
    # Required for precompiled headers.
    CCACHE_SLOPPINESS=pch_defines,time_macros
    "${UPSI_CCACHE}")
  # Clang's precompiled headers hold the absolute paths of the checkout that made them.
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    set(UPSI_PRECOMPILE OFF)
  endif()
endif()
