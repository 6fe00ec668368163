#include "features/monomials.hpp"

#include <cmath>
#include <utility>

#include "kernels/program.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

using detail::KernelKind;

bool has_offset(const KernelNode& node) {
    return node.kind == KernelKind::constant || node.coef0 > 0;
}

int degree_of(const KernelNode& node) {
    return node.kind == KernelKind::polynomial ? node.degree : 1;
}

Indices columns_of(const KernelNode& node, Index features) {
    return node.kind == KernelKind::constant ? Indices{} : node.columns_among(features);
}

// Lists the monomials of a degree in lexical order: for each variable in turn, that variable times
// each monomial of the degree below that has no earlier variable. Those are a tail of its list.
template <class Item>
class Expansion {
  public:
    template <class Multiply>
    const std::vector<Item>& run(std::size_t variables, int degree, Item one, Multiply multiply) {
        items_.assign(1, one);
        starts_.assign(variables, 0);
        for (int level = 1; level <= degree; ++level) {
            std::swap(items_, lower_);
            items_.clear();
            for (std::size_t j = 0; j < variables; ++j) {
                for (std::size_t i = std::exchange(starts_[j], items_.size()); i < lower_.size();
                     ++i) {
                    items_.push_back(multiply(j, level, lower_[i]));
                }
            }
        }
        return items_;
    }

  private:
    std::vector<Item> items_;
    std::vector<Item> lower_;
    std::vector<std::size_t> starts_;
};

struct Multinomial {
    double root;  // of the coefficient, which itself may overflow
    std::size_t first_variable;
    int its_power;
};

}  // namespace

bool Monomials::suits(const KernelNode& node) {
    return node.kind == KernelKind::linear || node.kind == KernelKind::polynomial ||
           node.kind == KernelKind::constant;
}

double Monomials::count(const KernelNode& node, Index features) {
    const int degree = degree_of(node);
    require(degree <= highest_degree, "a Polynomial kernel has features up to degree ",
            highest_degree, ", got ", degree);
    const Index variables = count_of(columns_of(node, features)) + (has_offset(node) ? 1 : 0);
    double count = 1;
    for (int k = 1; k <= degree; ++k) {
        count = times(count, variables - 1 + k) / k;
    }
    return count;
}

Monomials::Monomials(const KernelNode& node, Index features, double scale)
    : columns_(columns_of(node, features)), degree_(degree_of(node)) {
    if (node.kind == KernelKind::polynomial) {
        root_gamma_ = std::sqrt(node.parameter);
    }
    root_coef0_ = std::sqrt(node.kind == KernelKind::constant ? node.parameter : node.coef0);
    const auto multiply = [](std::size_t j, int level, const Multinomial& lower) {
        const int power = lower.first_variable == j ? lower.its_power + 1 : 1;
        return Multinomial{lower.root * std::sqrt(times(level) / power), j, power};
    };
    Expansion<Multinomial> expansion;
    const std::size_t variables = columns_.size() + (has_offset(node) ? 1 : 0);
    for (const Multinomial& item : expansion.run(variables, degree_, {1, 0, 0}, multiply)) {
        factors_.push_back(std::sqrt(scale) * item.root);
    }
}

template <class T>
void Monomials::store(const ConstView& x, T* out, Index stride) const {
    const std::size_t offset = root_coef0_ > 0 ? 1 : 0;
    std::vector<double> u(offset + columns_.size(), root_coef0_);
    const auto multiply = [&u](std::size_t j, int, double lower) { return u[j] * lower; };
    Expansion<double> expansion;
    bool finite = true;
    with_entries(x, [&](auto entries) {
        for (Index i = 0; i < x.rows; ++i, out += stride) {
            for (std::size_t j = 0; j < columns_.size(); ++j) {
                u[offset + j] = root_gamma_ * entries(i, columns_[j]);
            }
            const std::vector<double>& values =
                degree_ == 1 ? u : expansion.run(u.size(), degree_, 1, multiply);
            for (std::size_t j = 0; j < values.size(); ++j) {
                out[j] = static_cast<T>(values[j] * factors_[j]);
                finite &= std::isfinite(out[j]);
            }
        }
    });
    if (!finite) {
        throw_kernel_overflow();
    }
}

template void Monomials::store(const ConstView&, float*, Index) const;
template void Monomials::store(const ConstView&, double*, Index) const;

}  // namespace mercer
