// Saving a fitted model, and loading one that C++ or Python saved.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mercer/detail/access.hpp"
#include "mercer/detail/eigen.hpp"
#include "mercer/detail/export.hpp"
#include "mercer/execution.hpp"
#include "mercer/tabular.hpp"

namespace mercer {
class Classifier;
class FeatureMap;
class GaussianProcess;
class Model;
class PiecewiseLinear;
class SavedModel;

namespace detail {

struct SavedState;

enum class Output : std::uint8_t {
    predictions,
    scores,
    probabilities,
    positions,  // among the labels
    features,
    variance,
    covariance,
    gradient,
    variance_gradient,
};

// The columns of that output for so many rows. Throws std::invalid_argument if there is none.
MERCER_API Index output_width(const SavedModel& model, Output output, Index rows);

// `out` is row-major.
MERCER_API void compute(const SavedModel& model, Output output, const ConstView& x, const View& out,
                        const Execution& execution);

}  // namespace detail

// An estimator or a transformer, with the steps around it if it was saved in a pipeline. Its
// methods are those of the Python class, and give the same bits on the same kind of processor. One
// that the class lacks throws std::invalid_argument.
//
// X is n x n_features(), as the saved object took it: raw rows, for a pipeline. It is immutable:
// copies are cheap, and many threads may use one at once.
class MERCER_API SavedModel {
  public:
    // A row for each of X's.
    template <class T>
    using Result = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

    // Holds no model; using it throws std::invalid_argument.
    SavedModel() = default;

    // The name of the matching Python class, such as "KernelRidge".
    [[nodiscard]] const std::string& kind() const;

    [[nodiscard]] Index n_features() const;

    // The columns of a regressor's predict, a classifier's decision_function, or transform.
    [[nodiscard]] Index n_outputs() const;

    // X's columns, in order and in UTF-8. Empty unless it was fitted on named columns.
    [[nodiscard]] const std::vector<std::string>& feature_names() const;

    // A classifier's classes, as Python prints them, in the order of predict_proba's columns.
    [[nodiscard]] const std::vector<std::string>& labels() const;

    // A column for each target. A classifier gives one column of labels, if those are numbers.
    template <class X>
    [[nodiscard]] Result<ScalarFor<X>> predict(const Eigen::EigenBase<X>& x,
                                               const Execution& execution = {}) const {
        return result<ScalarFor<X>>(detail::Output::predictions, x, execution);
    }

    // A classifier's label for each row.
    template <class X>
    [[nodiscard]] std::vector<std::string> predict_labels(const Eigen::EigenBase<X>& x,
                                                          const Execution& execution = {}) const {
        const Result<double> positions = result<double>(detail::Output::positions, x, execution);
        std::vector<std::string> chosen(static_cast<std::size_t>(x.rows()));
        for (std::size_t i = 0; i < chosen.size(); ++i) {
            chosen[i] = labels()[static_cast<std::size_t>(positions.data()[i])];
        }
        return chosen;
    }

    // A column for each class, or for two classes one that is positive for the second.
    template <class X>
    [[nodiscard]] Result<ScalarFor<X>> decision_function(const Eigen::EigenBase<X>& x,
                                                         const Execution& execution = {}) const {
        return result<ScalarFor<X>>(detail::Output::scores, x, execution);
    }

    // A column for each class.
    template <class X>
    [[nodiscard]] Result<ScalarFor<X>> predict_proba(const Eigen::EigenBase<X>& x,
                                                     const Execution& execution = {}) const {
        return result<ScalarFor<X>>(detail::Output::probabilities, x, execution);
    }

    // The derivatives of a regressor's predict or a classifier's decision_function by the raw rows,
    // as in Model::predict_gradient.
    template <class X>
    [[nodiscard]] Gradients predict_gradient(const Eigen::EigenBase<X>& x,
                                             const Execution& execution = {}) const {
        return result<double>(detail::Output::gradient, x, execution);
    }

    // A TabularRegressor or a TabularClassifier, for rows that hold text and dates too.
    [[nodiscard]] const TabularModel& tabular() const;

    // A transformer's n_outputs() features.
    template <class X>
    [[nodiscard]] Result<ScalarFor<X>> transform(const Eigen::EigenBase<X>& x,
                                                 const Execution& execution = {}) const {
        return result<ScalarFor<X>>(detail::Output::features, x, execution);
    }

    // A Gaussian process's, without the noise. The first call of either computes a factor.
    template <class X>
    [[nodiscard]] Eigen::VectorXd variance(const Eigen::EigenBase<X>& x,
                                           const Execution& execution = {}) const {
        return variance_of_target(x, std::nullopt, execution);
    }

    template <class X>
    [[nodiscard]] Result<double> covariance(const Eigen::EigenBase<X>& x,
                                            const Execution& execution = {}) const {
        return covariance_of_target(x, std::nullopt, execution);
    }

    // A Gaussian process's noise variance, in the units of y.
    [[nodiscard]] double noise() const;

    // Under normalize_y, each of many targets has its own units, and those three throw
    // std::invalid_argument. These take the target's position.
    template <class X>
    [[nodiscard]] Eigen::VectorXd variance_of_target(const Eigen::EigenBase<X>& x,
                                                     std::optional<Index> target,
                                                     const Execution& execution = {}) const {
        return spread(detail::Output::variance, x, target, execution);
    }

    template <class X>
    [[nodiscard]] Result<double> covariance_of_target(const Eigen::EigenBase<X>& x,
                                                      std::optional<Index> target,
                                                      const Execution& execution = {}) const {
        return spread(detail::Output::covariance, x, target, execution);
    }

    [[nodiscard]] double noise_of_target(std::optional<Index> target) const;

    // The variance's derivatives by each column of X.
    template <class X>
    [[nodiscard]] Gradients variance_gradient(const Eigen::EigenBase<X>& x,
                                              std::optional<Index> target = std::nullopt,
                                              const Execution& execution = {}) const {
        return spread(detail::Output::variance_gradient, x, target, execution);
    }

    // One row of n_features() values to one row of those results, as in Model::predict.
    void predict(const double* row, double* out) const;
    [[nodiscard]] const std::string& predict_label(const double* row) const;
    void decision_function(const double* row, double* out) const;
    void predict_proba(const double* row, double* out) const;
    void transform(const double* row, double* out) const;

  private:
    friend detail::Access;

    template <class T, class X>
    [[nodiscard]] Result<T> result(detail::Output output, const Eigen::EigenBase<X>& x,
                                   const Execution& execution) const {
        const Index width = detail::output_width(*this, output, x.rows());
        detail::check_result_size(x.rows(), width, detail::precision_of<T>, execution);
        Result<T> out(x.rows(), width);
        detail::compute(*this, output, detail::view(detail::stored(x)), detail::writable(out),
                        execution);
        return out;
    }

    template <class X>
    [[nodiscard]] Result<double> spread(detail::Output output, const Eigen::EigenBase<X>& x,
                                        std::optional<Index> target,
                                        const Execution& execution) const {
        const double unit = variance_unit(target);
        Result<double> out = result<double>(output, x, execution);
        out *= unit;
        return out;
    }

    [[nodiscard]] double variance_unit(std::optional<Index> target) const;

    std::shared_ptr<const detail::SavedState> state_;
};

// Each writes a file that load opens, and that Python's mercer.load opens as the matching
// estimator. The file is written beside `path` and then renamed, so a save that fails or is killed
// leaves the old file whole.
//
// They throw std::invalid_argument for a kernel that holds your own code, and std::system_error if
// the file cannot be written.
MERCER_API void save(const Model& model, const std::string& path);
MERCER_API void save(const Classifier& classifier, const std::string& path);
MERCER_API void save(const GaussianProcess& process, const std::string& path);
MERCER_API void save(const FeatureMap& features, const std::string& path);
MERCER_API void save(const PiecewiseLinear& function, const std::string& path);
MERCER_API void save(const TabularModel& model, const std::string& path);

// Throws FormatError, MemoryError, or std::system_error if the file cannot be read.
[[nodiscard]] MERCER_API SavedModel load(const std::string& path, const Execution& execution = {});

// The same from a file's bytes, which the model does not refer to afterwards.
[[nodiscard]] MERCER_API SavedModel load_bytes(std::string_view bytes,
                                               const Execution& execution = {});

}  // namespace mercer
