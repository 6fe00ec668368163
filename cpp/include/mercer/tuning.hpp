// Gaussian processes that choose their own hyperparameters, by the log marginal likelihood.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mercer/gaussian_process.hpp"

namespace mercer {

// Limits on one hyperparameter, with 0 < low <= high. Equal limits hold it at that value. The
// entries of a transformed kernel's matrix may have limits of either sign.
struct Bounds {
    double low;
    double high;
};

// This is empty, or has an entry for each of Kernel::hyperparameters(). A hyperparameter without
// limits of its own gets wide ones, in the units of the data.
using KernelBounds = std::vector<std::optional<Bounds>>;

struct TuningOptions {
    // Its noise is not read.
    GaussianProcessOptions process;
    KernelBounds bounds;
    // One start for the noise. Without it, the starts come from the data alone.
    std::optional<double> noise;
    std::optional<Bounds> noise_bounds;
    // Climbs from random starts, beyond those that are taken from the data.
    int n_restarts = 0;
    // With more rows, a random subset is tuned on, unless the likelihood takes linear time.
    Index max_tuning_samples = 4000;
    std::uint64_t seed = 0;  // It chooses that subset and the random starts.
};

struct TuningSummary {
    // The certificate: the gradient at the result, projected onto the bounds, is near zero.
    bool converged = true;
    Index samples = 0;  // So many rows were tuned on.
    int evaluations = 0;
    // These are positions among the hyperparameters, after which the noise comes last.
    std::vector<Index> at_bounds;
    // Each says why a better model is evidently at hand, and how to get it.
    std::vector<std::string> warnings;
};

struct TunedProcess {
    GaussianProcess process;
    std::optional<Kernel> kernel;  // There is none for a precomputed matrix.
    double noise = 0;
    TuningSummary summary;
};

// Tunes the kernel and the noise, and conditions on all the rows. The kernel's own values are one
// of the starts. A FeatureMap must be Nystrom's, and gives its kernel and its centres.
//
// Throws ConvergenceError without the certificate, unless process.require_convergence is false.
[[nodiscard]] MERCER_API TunedProcess tune_gaussian_process(KernelRef kernel,
                                                            const TrainingData& data,
                                                            const TuningOptions& options = {});

// Each has an amplitude.
enum class DefaultKernel : std::uint8_t {
    rbf,        // It has one length scale.
    automatic,  // It is Matern 5/2, with a length scale for each column.
};

[[nodiscard]] MERCER_API TunedProcess tune_gaussian_process(DefaultKernel kernel,
                                                            const TrainingData& data,
                                                            const TuningOptions& options = {});

}  // namespace mercer
