find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_core NO_EXTRAS
  module.cpp runtime.cpp kernels.cpp features.cpp models.cpp losses.cpp processes.cpp spectra.cpp
  sums.cpp files.cpp)
mercer_configure(_core)
set_target_properties(_core PROPERTIES UNITY_BUILD ${MERCER_SHARE_PARSING})
target_link_libraries(_core PRIVATE mercer::mercer)
install(TARGETS _core DESTINATION mercer)
