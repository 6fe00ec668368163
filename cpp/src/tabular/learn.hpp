// Learning a member's kernel: its warps, their amplitudes and the noise.
//
// This is stochastic gradient descent on a Gaussian process's minibatches, as in Chen, Zheng, Al
// Kontar and Raskutti (2020), "Stochastic gradient descent in correlated settings".
#pragma once

#include "tabular/warp_parameters.hpp"

namespace mercer {

struct LearntKernel {
    std::vector<Warp> warps;
    Kernel kernel;  // It takes the warps' points, one after another.
    double noise;
};

// Returns one for each of member_recipes(). Only the tuning rows' targets are read.
std::vector<LearntKernel> learn_kernels(Team& team, const EncodedRows& encoded,
                                        const TrainingRows& rows, const Matrix& targets,
                                        const Workload& work, std::uint64_t seed);

}  // namespace mercer
