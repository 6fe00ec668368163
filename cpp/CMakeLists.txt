if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR WIN32)
  message(FATAL_ERROR "mercer needs GCC or Clang on Linux or macOS")
endif()

include(GNUInstallDirs)
include(cmake/eigen.cmake)

# The settings of everything that the project compiles itself.
function(mercer_configure target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wconversion
                                           $<$<BOOL:${MERCER_WERROR}>:-Werror>)
  # Results must not depend on where a compiler chooses to fuse, nor on a parent's -ffast-math.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno)
  if(MERCER_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  elseif(MERCER_SANITIZE_THREADS)
    target_compile_options(${target} PRIVATE -fsanitize=thread -gline-tables-only)
    target_link_options(${target} PUBLIC -fsanitize=thread)
  endif()
  set_target_properties(
    ${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                         VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# For the bindings and the tests, which call the library's internals with its own Eigen types.
function(mercer_use_internals target)
  if(BUILD_SHARED_LIBS)
    message(FATAL_ERROR "${target} reaches the library's internals, so it needs a static build")
  endif()
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/cpp/src")
  target_compile_definitions(${target} PRIVATE Eigen=MercerEigen EIGEN_DONT_PARALLELIZE)
  target_link_libraries(${target} PRIVATE mercer::mercer)
endfunction()

# A new file needs no line here. The micro-kernels are compiled apart, below.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" src/*.cpp)
list(REMOVE_ITEM sources src/simd/microkernels.cpp)
file(GLOB file_sources CONFIGURE_DEPENDS src/io/*.cpp)
add_library(mercer ${sources})
add_library(mercer::mercer ALIAS mercer)
mercer_configure(mercer)
set_target_properties(mercer PROPERTIES VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(
  mercer
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_link_libraries(mercer PUBLIC Eigen3::Eigen)

# Eigen's namespace is renamed inside the library. Hidden visibility is not enough: in a static
# link, the linker would still merge our instantiations with a consumer's, built with other flags.
target_compile_definitions(mercer PRIVATE Eigen=MercerEigen EIGEN_DONT_PARALLELIZE)
# A parent project's settings for its own Eigen must not reach the library's.
target_compile_options(
  mercer PRIVATE -UEIGEN_DEFAULT_TO_ROW_MAJOR -UEIGEN_DEFAULT_DENSE_INDEX_TYPE
                 -UEIGEN_NO_AUTOMATIC_RESIZING -UEIGEN_NO_MALLOC -UEIGEN_RUNTIME_NO_MALLOC
                 -UEIGEN_USE_BLAS -UEIGEN_USE_MKL_ALL)
if(MERCER_SHARE_PARSING)
  target_precompile_headers(mercer PRIVATE <Eigen/Core> <functional> <memory> <optional>)
  # Each of these folders is compiled as one file, which instantiates Eigen's templates only once.
  set_target_properties(mercer PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(folder api engines engines/exact engines/features evaluate features functions io kernels
                 linalg losses models tabular tuning)
    set(group ${sources})
    list(FILTER group INCLUDE REGEX "^src/${folder}/[^/]+$|^src/${folder}/families/")
    string(MAKE_C_IDENTIFIER ${folder} name)
    set_source_files_properties(${group} PROPERTIES UNITY_GROUP ${name})
  endforeach()
  # GCC takes a source that is included in this way for a header, and warns of its private types.
  target_compile_options(mercer PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
set_source_files_properties(
  src/runtime/config.cpp
  PROPERTIES
    COMPILE_DEFINITIONS
    "MERCER_VERSION=\"${PROJECT_VERSION}\";MERCER_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\""
)

# These recurrences are bound by latency, which packing their few numbers into vectors adds to.
set_source_files_properties(src/engines/state_space/chain_inverse.cpp src/engines/state_space/solver.cpp
                            src/engines/state_space/semiseparable_engine.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)

# The fuzzer follows only the loader's branches: tracing the numerical code would slow every test.
if(MERCER_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set_source_files_properties(${file_sources} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link
                                                         SKIP_PRECOMPILE_HEADERS ON)
endif()

find_package(Threads REQUIRED)
target_link_libraries(mercer PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

set(MERCER_USES_OPENMP OFF)
if(MERCER_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    set(MERCER_USES_OPENMP ON)
    target_link_libraries(mercer PRIVATE OpenMP::OpenMP_CXX)
  else()
    message(WARNING "OpenMP was not found: mercer will use one thread")
  endif()
endif()

# The micro-kernels: one source, compiled for each instruction set, and optimised in every build type.
function(mercer_add_isa isa vector_bytes)
  add_library(mercer_${isa} OBJECT src/simd/microkernels.cpp)
  mercer_configure(mercer_${isa})
  target_include_directories(mercer_${isa} PRIVATE src)
  target_compile_definitions(
    mercer_${isa} PRIVATE MERCER_TABLE=${isa}_table MERCER_ISA_NAME="${isa}"
                          MERCER_VECTOR_BYTES=${vector_bytes})
  # The code is vectorised by hand. Left on, the vectoriser puts pointers in the product's registers.
  target_compile_options(mercer_${isa} PRIVATE -O3 -fno-tree-vectorize -fno-tree-slp-vectorize ${ARGN})
  target_sources(mercer PRIVATE $<TARGET_OBJECTS:mercer_${isa}>)
endfunction()

mercer_add_isa(baseline 16)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" MERCER_X86)
# ThreadSanitizer does not see loads and stores of more than 16 bytes.
if(MERCER_X86 AND NOT MERCER_SANITIZE_THREADS)
  target_compile_definitions(mercer PRIVATE MERCER_X86_TABLES)
  mercer_add_isa(avx2 32 -mavx2 -mfma)
  if(MERCER_EMULATE_AVX512)
    target_compile_definitions(mercer PRIVATE MERCER_EMULATE_AVX512)
    mercer_add_isa(avx512 64 -mavx2 -mfma -Wno-psabi)
  else()
    mercer_add_isa(avx512 64 -mavx512f -mavx512dq -mfma)
  endif()
endif()

if(MERCER_INSTALL)
  include(cmake/install.cmake)
endif()
