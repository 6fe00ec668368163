// The exact features of a linear, polynomial or constant kernel.
#pragma once

#include <vector>

#include "evaluate/expansion_gradient.hpp"
#include "kernels/expression.hpp"
#include "runtime/views.hpp"

namespace mercer {

// Each of these kernels is (u . v)^degree, where u is sqrt(coef0), if that is not zero, followed by
// the point times sqrt(gamma). Its features are the monomials of that degree in u, each times the
// root of its multinomial coefficient.
class Monomials {
  public:
    // Multinomial coefficients overflow from about here.
    static constexpr int highest_degree = 1000;

    static bool suits(const KernelNode& node);
    static int degree_of(const KernelNode& node);

    // Returns the number of features without allocating them.
    static double count(const KernelNode& node, Index dimension);

    // Makes the features of the kernel scale * node.
    Monomials(const KernelNode& node, Index dimension, double scale);

    [[nodiscard]] Index width() const { return count_of(factors_); }

    // Writes the features of x, row-major. Throws NumericalError if a value overflows.
    template <class T>
    void store(const ConstView& x, T* out, Index stride) const;

    // Within one task: as add_expansion_gradient, for these features times `weights`.
    void add_gradient(const ConstView& x, const Matrix& weights, Targets targets,
                      double* out) const;

  private:
    Indices columns_;
    bool reads_all_;  // Whether those are all the columns of X, in order.
    int degree_;
    double root_gamma_;
    double root_coef0_;
    std::vector<double> factors_;
};

}  // namespace mercer
