include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/mercer")

install(TARGETS mercer EXPORT mercerTargets)
install(DIRECTORY include/mercer TYPE INCLUDE)
if(MERCER_BUNDLED_EIGEN)
  install(DIRECTORY "${eigen_SOURCE_DIR}/Eigen"
          DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/mercer/third_party")
endif()
install(EXPORT mercerTargets NAMESPACE mercer:: DESTINATION "${package_dir}")

configure_package_config_file(
  cmake/mercerConfig.cmake.in mercerConfig.cmake
  INSTALL_DESTINATION "${package_dir}"
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(mercerConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/mercerConfig.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/mercerConfigVersion.cmake"
        DESTINATION "${package_dir}")
