find_package(benchmark CONFIG REQUIRED)

add_executable(cpp_updates cpp_updates.cc)
target_link_libraries(cpp_updates PRIVATE udfmetrics::client benchmark::benchmark
                                          prometheus-cpp::core)

add_executable(peer_scrape peer_scrape.cc)
target_link_libraries(peer_scrape PRIVATE prometheus-cpp::core)
