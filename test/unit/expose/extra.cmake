find_package(ZLIB REQUIRED) # judges ISA-L's output
target_link_libraries(expose_test PRIVATE ZLIB::ZLIB)
