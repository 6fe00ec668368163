// Kernel classification: support vector machines, logistic regression and least squares.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "mercer/losses.hpp"

namespace mercer {

// How more than two classes are fitted.
enum class Multiclass : std::uint8_t {
    automatic,  // as the loss says
    softmax,    // multinomial logistic regression; for the logistic loss, and not the dual solver
};

struct ClassifierOptions : LossOptions {
    // With more than two classes, hinge and squared_hinge fit a function for each pair of classes,
    // and vote. logistic and squared fit each class against the rest.
    Loss loss = Loss::logistic;

    // Multiplies the weights of a label's rows; 1 for labels that are not here.
    std::map<int, double> class_weight;

    // Before that, give every class the same total weight, keeping the sum of them all.
    bool balance_classes = false;

    // Under softmax a row's loss is log(sum_k exp(z_k)) - z_y, and the probabilities are the
    // softmax of the scores. It changes nothing for two classes.
    Multiclass multiclass = Multiclass::automatic;
};

namespace detail {

// `out` has a column for each class.
MERCER_API void probabilities(const Model& model, Loss loss, const ConstView& x, const View& out,
                              const Execution& execution);
// The position of the class that one row of scores predicts.
MERCER_API Index best_class(const ConstView& scores, Index row);

}  // namespace detail

// Immutable, like the Model in it.
class MERCER_API Classifier {
  public:
    // Holds no fit; using it throws std::invalid_argument.
    Classifier() = default;

    // A column for each class, largest for the one that is predicted. Two classes have one column,
    // which is positive for the second. Votes are counts, plus less than 1/3 that breaks ties.
    template <class X>
    [[nodiscard]] MatrixFor<X> decision_function(const Eigen::EigenBase<X>& x,
                                                 const Execution& execution = {}) const {
        return model_.predict(x, execution);
    }

    // The derivatives of decision_function, as in Model::predict_gradient.
    template <class X>
    [[nodiscard]] Gradients predict_gradient(const Eigen::EigenBase<X>& x,
                                             const Execution& execution = {}) const {
        return model_.predict_gradient(x, execution);
    }

    // A label for each row.
    template <class X>
    [[nodiscard]] Eigen::VectorXi predict(const Eigen::EigenBase<X>& x,
                                          const Execution& execution = {}) const {
        const auto scores = decision_function(x, execution);
        return Eigen::VectorXi::NullaryExpr(scores.rows(), [&](Index i) {
            return classes_[static_cast<std::size_t>(detail::best_class(detail::view(scores), i))];
        });
    }

    // A column for each class. Throws std::invalid_argument unless the loss was logistic, or the
    // classifier came from fit_classifier_cv.
    template <class X>
    [[nodiscard]] MatrixFor<X> predict_proba(const Eigen::EigenBase<X>& x,
                                             const Execution& execution = {}) const {
        const auto count = static_cast<Index>(classes_.size());
        detail::check_result_size(x.rows(), count, detail::precision_of<ScalarFor<X>>, execution);
        MatrixFor<X> out(x.rows(), count);
        detail::probabilities(model_, loss_, detail::view(detail::stored(x)), detail::writable(out),
                              execution);
        return out;
    }

    // The same for one row, as in Model::predict.
    void decision_function(const double* row, double* out) const { model_.predict(row, out); }
    [[nodiscard]] int predict(const double* row) const;
    void predict_proba(const double* row, double* out) const;

    // The labels that had any weight, in increasing order.
    [[nodiscard]] const std::vector<int>& classes() const { return classes_; }

    [[nodiscard]] Loss loss() const { return loss_; }
    // It predicts decision_function, and holds the coefficients.
    [[nodiscard]] const Model& model() const { return model_; }
    [[nodiscard]] const Summary& summary() const { return model_.summary(); }

    // From its parts, as fit_classifier gave them.
    Classifier(Model model, std::vector<int> classes, Loss loss)
        : model_(std::move(model)), classes_(std::move(classes)), loss_(loss) {}

  private:
    Model model_;
    std::vector<int> classes_;
    Loss loss_ = Loss::logistic;
};

// As fit_regressor, where y is one column of whole numbers: the labels.
[[nodiscard]] MERCER_API Classifier fit_classifier(KernelRef kernel, const TrainingData& data,
                                                   const ClassifierOptions& options = {});

// The same, with the data written out.
template <class X, class Y>
[[nodiscard]] Classifier fit_classifier(KernelRef kernel, const Eigen::EigenBase<X>& x,
                                        const Eigen::DenseBase<Y>& labels,
                                        const ClassifierOptions& options = {}) {
    return fit_classifier(kernel, TrainingData(x, labels), options);
}

template <class X, class Y, class W>
[[nodiscard]] Classifier fit_classifier(KernelRef kernel, const Eigen::EigenBase<X>& x,
                                        const Eigen::DenseBase<Y>& labels,
                                        const Eigen::DenseBase<W>& sample_weight,
                                        const ClassifierOptions& options = {}) {
    return fit_classifier(kernel, TrainingData(x, labels, sample_weight), options);
}

}  // namespace mercer
