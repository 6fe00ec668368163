#include "features/monomials.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "evaluate/program.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

sampler::Polynomial form_of(const KernelNode& node) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the callers have asked Monomials::suits
    return *node.family->polynomial_form(node);
}

bool has_offset(const KernelNode& node) { return form_of(node).coef0 > 0; }

Indices columns_of(const KernelNode& node, Index dimension) {
    return node.is_constant() ? Indices{} : node.columns_among(dimension);
}

// Lists the monomials of a degree in lexical order: for each variable in turn, that variable times
// each monomial of the degree below that has no earlier variable. Those are a tail of its list.
template <class Item>
class Expansion {
  public:
    // There are `count` monomials of the degree.
    Expansion(Index variables, int degree, Index count)
        : variables_(variables),
          degree_(degree),
          count_(count),
          lists_(2 * count),
          starts_(variables) {}

    template <class Multiply>
    const Item* run(Item one, Multiply multiply) {
        Item* items = lists_.data();
        Item* lower = items + count_;
        items[0] = one;
        Index size = 1;
        std::fill_n(starts_.data(), variables_, 0);
        for (int level = 1; level <= degree_; ++level) {
            std::swap(items, lower);
            const Index lower_size = std::exchange(size, 0);
            for (Index j = 0; j < variables_; ++j) {
                for (Index i = std::exchange(starts_[j], size); i < lower_size; ++i) {
                    items[size++] = multiply(j, level, lower[i]);
                }
            }
        }
        return items;
    }

  private:
    Index variables_;
    int degree_;
    Index count_;
    Buffer<Item> lists_;
    Buffer<Index> starts_;
};

struct Multinomial {
    double root;  // the square root of the coefficient, which itself may overflow
    Index first_variable;
    int its_power;
};

}  // namespace

bool Monomials::suits(const KernelNode& node) {
    return node.is_leaf() && node.family->polynomial_form(node);
}

int Monomials::degree_of(const KernelNode& node) { return form_of(node).degree; }

double Monomials::count(const KernelNode& node, Index dimension) {
    const int degree = degree_of(node);
    require(degree <= highest_degree, "a Polynomial kernel has features up to degree ",
            highest_degree, ", got ", degree);
    const Index variables = count_of(columns_of(node, dimension)) + (has_offset(node) ? 1 : 0);
    double count = 1;
    for (int k = 1; k <= degree; ++k) {
        count = times(count, variables - 1 + k) / k;
    }
    return count;
}

Monomials::Monomials(const KernelNode& node, Index dimension, double scale)
    : columns_(columns_of(node, dimension)),
      reads_all_(node.columns.empty() && !node.is_constant()),
      degree_(degree_of(node)),
      root_gamma_(std::sqrt(form_of(node).gamma)),
      root_coef0_(std::sqrt(form_of(node).coef0)) {
    const auto multiply = [](Index j, int level, const Multinomial& lower) {
        const int power = lower.first_variable == j ? lower.its_power + 1 : 1;
        return Multinomial{lower.root * std::sqrt(as_double(level) / power), j, power};
    };
    const auto width = static_cast<Index>(count(node, dimension));
    Expansion<Multinomial> expansion(count_of(columns_) + (has_offset(node) ? 1 : 0), degree_,
                                     width);
    const Multinomial* const items = expansion.run({1, 0, 0}, multiply);
    for (Index j = 0; j < width; ++j) {
        factors_.push_back(std::sqrt(scale) * items[j].root);
    }
}

template <class T>
void Monomials::store(const ConstView& x, T* out, Index stride) const {
    const Index offset = root_coef0_ > 0 ? 1 : 0;
    const Index variables = offset + count_of(columns_);
    const Buffer<double> u(variables);
    u[0] = root_coef0_;
    const auto multiply = [&u](Index j, int, double lower) { return u[j] * lower; };
    Expansion<double> expansion(variables, degree_, degree_ == 1 ? 0 : width());
    bool finite = true;
    const auto expand = [&](auto read_row) {
        for (Index i = 0; i < x.rows; ++i, out += stride) {
            read_row(i, u.data() + offset);
            const double* const values = degree_ == 1 ? u.data() : expansion.run(1, multiply);
            for (Index j = 0; j < width(); ++j) {
                out[j] = static_cast<T>(values[j] * at(factors_, j));
                finite &= std::isfinite(out[j]);
            }
        }
    };
    const auto by_columns = [&](auto entries) {
        expand([&](Index i, double* row) {
            for (Index j = 0; j < count_of(columns_); ++j) {
                row[j] = root_gamma_ * entries(i, at(columns_, j));
            }
        });
    };
    if (!x.is_sparse()) {
        with_entries(x, by_columns);
    } else if (reads_all_) {
        expand([&](Index i, double* row) {
            std::fill_n(row, x.cols, 0.0);
            for_each_nonzero(x, i, [&](Index j, double value) { row[j] = root_gamma_ * value; });
        });
    } else {
        by_columns([&](Index i, Index j) { return entry(x, i, j); });
    }
    if (!finite) {
        throw_kernel_overflow();
    }
}

// Reverse-mode differentiation. Each monomial is a variable times an earlier one, its parent.
void Monomials::add_gradient(const ConstView& x, const Matrix& weights, Targets targets,
                             double* out) const {
    const Index offset = root_coef0_ > 0 ? 1 : 0;
    std::vector<std::pair<Index, Index>> nodes{{0, 0}};  // The first is the constant 1.
    Expansion<Index>(offset + count_of(columns_), degree_, width())
        .run(0, [&](Index variable, int, Index parent) {
            nodes.emplace_back(variable, parent);
            return count_of(nodes) - 1;
        });
    const Index count = targets_per_point(weights, targets);
    Vector u = Vector::Constant(offset + count_of(columns_), root_coef0_);
    Vector values = Vector::Ones(count_of(nodes));
    Vector adjoints(values.size());
    for (Index i = 0; i < x.rows; ++i) {
        for (Index j = 0; j < count_of(columns_); ++j) {
            u[offset + j] = root_gamma_ * entry(x, i, at(columns_, j));
        }
        for (Index k = 1; k < values.size(); ++k) {
            values[k] = u[at(nodes, k).first] * values[at(nodes, k).second];
        }
        for (Index t = 0; t < count; ++t, out += x.cols) {
            adjoints.setZero();
            adjoints.tail(width()) =
                weights.col(targets == Targets::own ? i : t)
                    .cwiseProduct(Eigen::Map<const Vector>(factors_.data(), width()));
            for (Index k = values.size() - 1; k > 0; --k) {
                const auto [variable, parent] = at(nodes, k);
                adjoints[parent] += adjoints[k] * u[variable];
                if (variable >= offset) {
                    out[at(columns_, variable - offset)] +=
                        root_gamma_ * adjoints[k] * values[parent];
                }
            }
        }
    }
}

template void Monomials::store(const ConstView&, float*, Index) const;
template void Monomials::store(const ConstView&, double*, Index) const;

}  // namespace mercer
