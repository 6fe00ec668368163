# A project of its own, which uses an installed mercer:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<where mercer was installed>
cmake_minimum_required(VERSION 3.21)
project(embed LANGUAGES CXX)

find_package(mercer REQUIRED)

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE mercer::mercer)
