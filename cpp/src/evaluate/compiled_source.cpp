#include "evaluate/compiled_source.hpp"

#include <cmath>
#include <type_traits>
#include <utility>

#include "linalg/symmetric_product.hpp"
#include "mercer/errors.hpp"

namespace mercer {
namespace {

// From this many columns of V on, the packed product gains more than symmetry does, unless the
// kernel costs more than they do.
template <class T>
bool symmetry_pays(const PointSet<T>& z, Index targets) {
    constexpr Index least_packed_targets = 48;
    return targets < least_packed_targets || times(4, targets) < z.program().flops_per_pair();
}

template <class T>
Matrix product_by_rows(Team& team, const PointSet<T>& z, const Points& x, const Matrix& v) {
    Matrix product(x.size(), v.cols());
    z.multiply(team, "kernel product", x, PackedColumns<T>(view(v)), {writable(product)});
    return product;
}

// k(Z, Z) V, with the sums in T too. `points` are those of z.
template <class T>
Matrix gram_product(Team& team, const PointSet<T>& z, const Points& points, const Matrix& v) {
    if (v.cols() <= simd::most_fused_targets) {
        return z.multiply_symmetric(team, v);
    }
    if (!symmetry_pays(z, v.cols())) {
        return product_by_rows(team, z, points, v);
    }
    const auto tile = [&](Index row, Index rows, Index col, Index cols, PanelMatrix<T>& scratch) {
        z.store_block(row, rows, col, cols, transpose_of(scratch.write()));
        return scratch.read();
    };
    return multiply_by_tiles<T>(
        team, z.stage("kernel product", times(z.size(), z.size()) / 2, 2 * v.cols()), tile, v);
}

}  // namespace

template <class T>
CompiledSource<T>::CompiledSource(Team* team, Plan plan, const Program<T>& program,
                                  const Points& points)
    : KernelSource(std::move(plan), points), packed_(program.centered_on(points), points, team) {}

template <class T>
void CompiledSource<T>::store_block(Team& /*team*/, Index row, Index rows, Index col, Index cols,
                                    Panels<double> out) const {
    packed_.store_block(row, rows, col, cols, transpose_of(out));
}

template <class T>
void CompiledSource<T>::store_block(Team& /*team*/, Index row, Index rows, Index col, Index cols,
                                    Panels<float> out) const {
    packed_.store_block(row, rows, col, cols, transpose_of(out));
}

// The sums are in double whatever T is, since a residual must show the error of those in float.
template <class T>
Matrix CompiledSource<T>::multiply(Team& team, const Matrix& v) const {
    return is_single() ? GramMatrix::multiply(team, v) : gram_product(team, packed_, points(), v);
}

template <class T>
GramMatrix::Product CompiledSource<T>::single_precision_product(Team& team, double error) const {
    if (is_single()) {
        return [&team, this](const Matrix& v) { return gram_product(team, packed_, points(), v); };
    }
    if (!plan()->has_single_precision()) {
        return {};
    }
    const auto single =
        std::make_shared<const PointSet<float>>(plan()->in_single_precision(team, points()));
    // The error is estimated on a sample of rows. If the entries' errors are independent, the error
    // matrix's spectral norm is about twice the norm of a row.
    Random random(0, 0);
    const Points sample = points().subset(random.subset(size(), 32)).gathered();
    const Matrix signs = Matrix::NullaryExpr(size(), 2, [&] { return random.sign(); });
    try {
        const Matrix difference = product_by_rows(team, *single, sample, signs) -
                                  product_by_rows(team, packed_, sample, signs);
        if (!(2 * difference.stableNorm() <= error * std::sqrt(difference.size()))) {
            return {};
        }
    } catch (const NumericalError&) {
        return {};
    }
    return [&team, single, x = points()](const Matrix& v) {
        return gram_product(team, *single, x, v);
    };
}

template <class T>
void CompiledSource<T>::store_rows(Team& team, const Points& x, Layout<double> out) const {
    packed_.store_rows(team, x, out);
}

template <class T>
void CompiledSource<T>::store_rows(Team& team, const Points& x, Layout<float> out) const {
    packed_.store_rows(team, x, out);
}

template <class T>
void CompiledSource<T>::store_rows(Team& /*team*/, const Points& x, Panels<double> out) const {
    const Program<T>& program = packed_.program();
    program.store(packed_.all(), program.pack(x, simd::spare_panels).all(), transpose_of(out));
}

template <class T>
void CompiledSource<T>::store_cross(Team& team, const Points& x, double* out, Index stride) const {
    packed_.cross_gram(team, x, out, stride);
}

template <class T>
void CompiledSource<T>::store_cross(Team& team, const Points& x, float* out, Index stride) const {
    packed_.cross_gram(team, x, out, stride);
}

template <class T>
void CompiledSource<T>::store_whole(Team& team, double* out, Index stride) const {
    if constexpr (std::is_same_v<T, double>) {
        if (packed_.mirroring_pays()) {
            packed_.mirrored_gram(team, out, stride);
            return;
        }
    }
    store_cross(team, points(), out, stride);
}

template <class T>
void CompiledSource<T>::multiply_rows(Team& team, const char* stage, const Points& x,
                                      const Coefficients& v, const RowSink& sink) const {
    packed_.multiply(team, stage, x, std::get<PackedColumns<T>>(v), sink);
}

template <class T>
Vector CompiledSource<T>::multiply_columns(Team& team, const Points& x, const Vector& v) const {
    return PointSet<T>(packed_.program(), x).multiply_vector(team, packed_, v);
}

template class CompiledSource<float>;
template class CompiledSource<double>;

}  // namespace mercer
