add_library(stir STATIC library/stir.c)
target_include_directories(stir PUBLIC library)
target_link_libraries(stir PRIVATE upsi_dependencies)
target_link_libraries(upsi-party PRIVATE stir)
