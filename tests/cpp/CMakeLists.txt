find_package(Threads REQUIRED)
find_package(doctest QUIET CONFIG)
if(NOT doctest_FOUND)
  include(FetchContent)
  FetchContent_Declare(
    doctest
    GIT_REPOSITORY https://github.com/doctest/doctest.git
    GIT_TAG v2.4.12
    GIT_SHALLOW ON
    SOURCE_SUBDIR doctest)
  FetchContent_MakeAvailable(doctest)
  add_library(doctest::doctest INTERFACE IMPORTED)
  target_include_directories(doctest::doctest INTERFACE "${doctest_SOURCE_DIR}")
endif()

if(BUILD_SHARED_LIBS)
  message(FATAL_ERROR "The tests reach the library's internals, so they need a static build")
endif()

add_executable(
  mercer_tests
  main.cpp
  test_elementary.cpp
  test_linalg.cpp
  test_conjugate_gradients.cpp
  test_kernels.cpp
  test_features.cpp
  test_ridge.cpp
  test_solvers.cpp
  test_gaussian_process.cpp
  test_losses.cpp
  test_spectrum.cpp
  test_min_kernel_ridge.cpp
  test_runtime.cpp)
mercer_configure(mercer_tests)
target_include_directories(mercer_tests PRIVATE "${PROJECT_SOURCE_DIR}/cpp/src")
target_link_libraries(mercer_tests PRIVATE mercer::mercer doctest::doctest Threads::Threads)
# The internals take the library's own Eigen types. The embedding example has an ordinary Eigen.
target_compile_definitions(mercer_tests PRIVATE Eigen=MercerEigen EIGEN_DONT_PARALLELIZE)
# The oracles are Eigen templates, which compile much faster this way.
target_compile_options(mercer_tests PRIVATE -O1)

if(MERCER_SHARE_PARSING)
  target_precompile_headers(mercer_tests PRIVATE <Eigen/Core> <random>)
endif()

foreach(isa baseline avx2 avx512)
  add_test(NAME ${isa} COMMAND mercer_tests)
  set_tests_properties(${isa} PROPERTIES ENVIRONMENT MERCER_ISA=${isa} SKIP_RETURN_CODE 77)
endforeach()
