# The Java binding, on an installed libupsi: libupsi_jni and upsi.jar. See docs/guides/library.md.
cmake_minimum_required(VERSION 3.22)
project(upsi_java LANGUAGES C)

find_package(upsi 1.0 REQUIRED)
add_library(upsi_jni SHARED upsi_jni.c)
set_target_properties(upsi_jni PROPERTIES C_STANDARD 99 C_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN")
target_compile_options(upsi_jni PRIVATE -Wall -Wextra)
target_link_libraries(upsi_jni PRIVATE upsi::upsi)
install(TARGETS upsi_jni LIBRARY DESTINATION lib)

# The NDK has jni.h, and the app's own build compiles the Java sources.
if(ANDROID)
  target_link_options(upsi_jni PRIVATE LINKER:-z,max-page-size=65536)
  return()
endif()

find_package(Java 9 REQUIRED COMPONENTS Development)
# FindJNI of CMake 3.22 insists on AWT, which a headless JDK lacks.
file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" javac)
cmake_path(GET javac PARENT_PATH jdk_programs)
target_include_directories(upsi_jni SYSTEM PRIVATE "${jdk_programs}/../include" "${jdk_programs}/../include/linux")

include(UseJava)
set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:-options)
file(GLOB sources CONFIGURE_DEPENDS upsi/*.java)
add_jar(upsi SOURCES ${sources})
install_jar(upsi DESTINATION share/java)
