# A user's project, built against the installed client by test_cpp_client.py.
cmake_minimum_required(VERSION 3.22)
project(cpp_worker LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(udfmetrics REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

add_executable(cpp_worker main.cc)
target_compile_options(cpp_worker PRIVATE -Wall -Wextra -Wconversion -Werror)
target_link_libraries(cpp_worker PRIVATE udfmetrics::client prometheus-cpp::core)
