# A project of its own, which uses an installed mercer, or else builds a checkout as a part of itself:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<where mercer was installed>
#   cmake -S . -B build -DMERCER_CHECKOUT=<the checkout> -DCMAKE_BUILD_TYPE=Release
cmake_minimum_required(VERSION 3.21)
project(embed LANGUAGES CXX)

if(MERCER_CHECKOUT)
  add_subdirectory("${MERCER_CHECKOUT}" mercer)
else()
  find_package(mercer REQUIRED)
endif()

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE mercer::mercer)

add_executable(serve serve.cpp)
target_link_libraries(serve PRIVATE mercer::mercer)

add_executable(serve_table serve_table.cpp)
target_link_libraries(serve_table PRIVATE mercer::mercer)
