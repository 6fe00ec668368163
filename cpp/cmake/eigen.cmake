# Provides Eigen3::Eigen: the parent project's, the system's, the cmeel-eigen wheel's, or a download.

if(NOT TARGET Eigen3::Eigen)
  # No version is asked for, because Eigen 5's package refuses a request for 3.4.
  find_package(Eigen3 QUIET CONFIG PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
  if(Eigen3_FOUND AND Eigen3_VERSION VERSION_LESS 3.4)
    message(FATAL_ERROR "mercer needs Eigen 3.4 or later, but ${Eigen3_DIR} has ${Eigen3_VERSION}. "
                        "Set Eigen3_DIR, or CMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON to download it.")
  endif()
endif()

set(MERCER_BUNDLED_EIGEN OFF)
if(NOT TARGET Eigen3::Eigen)
  include(FetchContent)
  # Headers only: SOURCE_SUBDIR points at a folder with no CMakeLists.txt.
  FetchContent_Declare(
    eigen
    GIT_REPOSITORY https://gitlab.com/libeigen/eigen.git
    GIT_TAG 3.4.0
    GIT_SHALLOW ON
    SOURCE_SUBDIR Eigen)
  FetchContent_MakeAvailable(eigen)
  set(MERCER_BUNDLED_EIGEN ON)
  add_library(Eigen3::Eigen INTERFACE IMPORTED GLOBAL)
  target_include_directories(Eigen3::Eigen INTERFACE "${eigen_SOURCE_DIR}")
endif()
