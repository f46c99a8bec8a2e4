cmake_minimum_required(VERSION 3.22)
project(discover LANGUAGES C)

find_package(upsi 1.0 REQUIRED)
add_executable(discover discover.c)
target_link_libraries(discover PRIVATE upsi::upsi)
