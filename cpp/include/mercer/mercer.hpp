// The whole C++ API.
#pragma once

#include "mercer/block_kernel.hpp"
#include "mercer/classifier.hpp"
#include "mercer/config.hpp"
#include "mercer/errors.hpp"
#include "mercer/execution.hpp"
#include "mercer/features.hpp"
#include "mercer/gaussian_process.hpp"
#include "mercer/kernel.hpp"
#include "mercer/losses.hpp"
#include "mercer/min_kernel_ridge.hpp"
#include "mercer/model.hpp"
#include "mercer/ridge.hpp"
#include "mercer/ridge_sums.hpp"
#include "mercer/saved_model.hpp"
#include "mercer/selection.hpp"
#include "mercer/spectrum.hpp"
