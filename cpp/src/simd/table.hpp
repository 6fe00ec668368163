// The contract between the micro-kernels and their drivers.
//
// Only plain data belongs here. This header is compiled once per instruction set, and the linker
// may keep any one copy of an inline function for everybody.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mercer::simd {

using Index = std::ptrdiff_t;

// A matrix cut into panels of `lanes` rows, so that a column of a panel is one vector:
// entry (r, c) is data[(r / lanes) * stride + c * lanes + r % lanes].
template <class T>
struct Panels {
    T* data;
    Index stride;
};

// The sides of the product's register tile divide this, for every instruction set.
constexpr Index block_multiple = 48;

// The kernel tile reads up to this many vectors of points z at once. So it may read past the last
// point, and ignores what it finds.
constexpr int tile_vectors = 8;
constexpr Index spare_panels = tile_vectors - 1;

// A kernel term reduces a pair of points to one number t...
enum class Metric : std::uint8_t {
    constant,           // the step's constant
    squared_euclidean,  // sum of (w (x - z))^2
    manhattan,          // sum of |w (x - z)|
    dot,                // sum of x z
    minimum,            // min(x, z), one feature
    // This and the next are the arc-cosine kernels. A point is a unit vector followed by a factor.
    arc_step,
    arc_ramp,
    given,  // the user's function
};

// ...and maps s = scale * t to the kernel's value. simd/profiles.hpp lists the maps.
enum class Profile : std::uint8_t;

enum class Operation : std::uint8_t {
    term,      // push profile(metric)
    scale,     // top *= constant
    add,       // pop two, push their sum
    multiply,  // pop two, push their product
};

// One step of a kernel expression in postfix order.
template <class T>
struct Step {
    Operation operation;
    Metric metric;
    Profile profile;
    int degree;
    Index first_feature;
    Index features;
    const T* weights;  // w in Metric, one per feature; null for all ones
    // Unless this is null, the driver has computed the metric for this block. It is row-major, with
    // each row padded to a multiple of tile_vectors vectors.
    const T* values;
    Index values_stride;
    const double* table;  // any further numbers that the profile needs
    T scale;
    T constant;
};

constexpr int deepest_stack = 12;

// The kernel's values between `rows` points x and `cols` points z. Each is a panel matrix with a
// point in each row.
template <class T>
struct KernelBlock {
    const Step<T>* steps;
    Index step_count;
    Panels<const T> x;
    Index rows;
    Panels<const T> z;
    Index cols;
};

// The packed features that a term reads when its metric comes from the packed product.
struct WideFeatures {
    Index first_scaled;  // These are the term's features, times its weights.
    Index norm;          // This is the sum of their squares.
    Index paired_norm;   // It is -1 unless features are paired, as in wide_tile.hpp.
};

// A distance that comes from a product and two norms is computed again if it is below a share of
// their sum S. The share is cancellation_rate * scale * S, within these limits. That keeps the
// error in the kernel's value within a few tens of roundings, and makes equal points exact.
constexpr double cancellation_rate = 0x1p-10;
constexpr double most_cancellation = 0x1p-4;
template <class T>
constexpr double least_cancellation = sizeof(T) == 8 ? 0x1p-20 : 0x1p-10;

template <class T>
struct SparseRow {
    Index count;
    const std::int32_t* columns;
    const T* values;
};

// A sparse row is multiplied by so many vectors at once.
constexpr int sparse_vectors = 8;

// Memory that will be read next. A thin product prefetches it as it works, and advances `next`.
struct Upcoming {
    const char* next;
    const char* end;
};

// Entry (i, j) is data[i * row_stride + (j / lanes) * panel_stride + j % lanes]. That covers a
// row-major array, and a panel matrix of the transpose.
template <class T>
struct Layout {
    T* data;
    Index row_stride;
    Index panel_stride;
};

// A column-major array.
template <class T>
struct Columns {
    T* data;
    Index stride;
};

// The other half of a symmetric product: out (cols x targets) += block' * u (rows x targets).
template <class T>
struct Mirror {
    Panels<const T> u;
    Panels<T> out;
};

constexpr Index most_fused_targets = 8;

// A gradient is made of sums over the pairs, each of a weight times a derivative of the kernel.
// These are the positions of a step's sums. Each holds the derivative by the logarithm of:
constexpr Index by_scale = 0;          // the step's scale, or else its constant
constexpr Index by_constant = 1;       // the profile's constant
constexpr Index by_first_feature = 2;  // each feature's part of the metric, if by_feature

struct GradientStep {
    // The step that gives the first operand; the preceding step gives the second.
    Index first_operand;
    Index first_sum;
    // For a periodic term, the first packed feature that holds the plain coordinates, and otherwise
    // -1. In a periodic term, the by_constant sum holds the derivative by the metric, times the sum
    // over the features of w^2 (x - z) sin(the angle from z to x).
    Index first_unwrapped;
    bool by_feature;
};

constexpr Index gradient_scratch_vectors = 192;

// `scratch` and `sums` are arrays of aligned vectors.
struct GradientSums {
    const GradientStep* steps;
    double* scratch;  // gradient_scratch_vectors for each step
    double* sums;     // a vector for each sum, whose lanes the caller adds up
};

// Asks for the derivatives by the packed features of each point z, summed over the points x.
struct PointSums {
    Layout<const double> weights;        // There is one for each pair, or the data is null.
    Columns<const double> coefficients;  // They have a row for each x, or the data is null.
    Index targets;
    Index width;         // of a packed point
    Panels<double> out;  // It has a row for each z, and `width` columns for each target.
};

// Two members of a small set of points, of which each lane has its own.
struct LanePair {
    std::int32_t first;
    std::int32_t second;
};

// A lane block is worked through in runs of so many pairs, each with a tape of its own.
constexpr Index lane_run = 64;

// The same pairs within each lane's set of points. Its arrays hold aligned vectors.
struct LaneBlock {
    const Step<double>* steps;
    Index step_count;
    const double* features;  // `width` vectors for each member
    Index width;
    const LanePair* pairs;
    Index count;  // a multiple of 4
};

// A row-major square matrix in each lane, of which only the lower triangle counts.
struct LaneMatrix {
    double* entries;
    Index stride;  // in vectors
    Index size;
};

// A PairSearch is one block of the dual problem. Its arrays are aligned, and its `size` is a
// multiple of the first of these, and at most the second.
constexpr Index pair_multiple = 32;
constexpr Index most_pair_entries = 512;

struct PairSearch {
    Index size;
    double* values;  // f at each row
    // The dual's slope as a coefficient rises is values + up. It is infinity if it cannot rise.
    const double* up;
    // The slope as it falls is values + down. It is minus infinity if it cannot fall.
    const double* down;
    const double* curvature;  // the dual's second derivative as a coefficient falls
    double least_curvature;   // a lower limit on a pair's curvature
};

enum class Product : std::uint8_t {
    subtract_abt,        // C -= A B'
    subtract_abt_lower,  // the same, skipping tiles wholly above the diagonal
    add_abt,             // C += A B'
    add_abt_lower,
    subtract_ab,  // C -= A B
    add_ab,       // C += A B
};

template <class T>
struct Microkernels {
    Index lanes;
    Index tile_rows;  // of the product's register tile: a multiple of lanes and of tile_cols
    Index tile_cols;

    // Stores the block. Returns whether all of it is finite.
    bool (*kernel_store)(const KernelBlock<T>& block, Layout<T> out);

    // out (rows x targets, row-major) += block * v (cols x targets), for at most
    // most_fused_targets. The rest of the last panel is zero, in z and in v.
    // A row's result does not depend on the other rows. `mirror` may be null.
    void (*kernel_multiply)(const KernelBlock<T>& block, Panels<const T> v, Index targets, T* out,
                            const Mirror<T>* mirror);

    // Stores a step's dot or squared_euclidean metric in the form of Step::values, by the packed
    // product. The block's own steps are not read.
    void (*wide_metric)(const Step<T>& step, WideFeatures features, const KernelBlock<T>& block,
                        T* out, Index stride);

    // Stores the paired norms of one panel of points.
    void (*paired_norms)(Index features, const T* panel, T* out);

    // out = row * matrix, for that many vectors of its columns. With `manhattan`, each product a b
    // is replaced by (|a| + |b| - |a - b|) / 2.
    void (*sparse_product)(const SparseRow<T>& row, Layout<const T> matrix, Index vectors,
                           bool manhattan, T* out);

    // The block's values are angles in quarter turns. Stores amplitude times the cosine and the
    // sine of each, side by side; an odd `width` omits the last sine. Returns whether all are
    // finite.
    bool (*fourier_store)(const KernelBlock<T>& block, T amplitude, Index width, Layout<T> out);

    // out += A v, and out += A' v, for A (rows x cols) and a v of `targets` columns. They need no
    // packing or padding. In `multiply`, a row's result does not depend on the other rows.
    // `upcoming` may be null.
    void (*multiply)(Index rows, Index cols, Layout<const T> a, Index targets, Columns<const T> v,
                     Columns<T> out, Upcoming* upcoming);
    void (*multiply_transposed)(Index rows, Index cols, Layout<const T> a, Index targets,
                                Columns<const T> v, Columns<T> out, Upcoming* upcoming);

    // out[i] += the sum of the squares of row i.
    void (*add_row_squares)(Index rows, Index cols, Panels<const T> a, T* out);

    // C is m x n and A is m x k. m is a multiple of lanes, and n of tile_cols. k is a multiple of
    // tile_cols where B is transposed, else of lanes.
    void (*product)(Product kind, Index m, Index n, Index k, Panels<const T> a, Panels<const T> b,
                    Panels<T> c);

    // C (m x n) becomes C L'^-1, or C L^-1, for a lower triangular L. m is a multiple of lanes,
    // and n of tile_rows.
    void (*solve_forward)(Index m, Index n, Panels<const T> l, Panels<T> c);
    void (*solve_backward)(Index m, Index n, Panels<const T> l, Panels<T> c);

    // Cholesky of the lower triangle, in place; n is a multiple of tile_rows. Returns the first
    // row whose pivot is not above its entry in `least_pivots`, or n.
    Index (*factor)(Index n, Panels<T> a, const T* least_pivots);

    // out(j, i) = in(i, j)
    void (*transpose)(Index rows, Index cols, Layout<const T> in, Layout<T> out);

    // Both are accurate to 2 ulp. exp gives zero below about e^-708 (e^-87 for float), never a
    // subnormal.
    void (*exp)(Index n, const T* x, T* out);
    void (*sincos)(Index n, const T* x, T* sines, T* cosines);
};

struct Table {
    const char* name;
    Microkernels<double> float64;
    Microkernels<float> float32;

    // Unless `remainders` is null, it has the floats' layout, and holds how many steps each double
    // lies from its float. The two together are exact within float's normal range. Smaller values
    // become zero.
    void (*narrow)(Index rows, Index cols, Layout<const double> in, Layout<float> out,
                   std::int32_t* remainders);
    void (*widen)(Index rows, Index cols, Layout<const float> in, const std::int32_t* remainders,
                  Layout<double> out);

    // Adds the block's derivatives to the gradient's sums, with a weight for each pair.
    void (*kernel_gradient)(const KernelBlock<double>& block, Layout<const double> weights,
                            const GradientSums& gradient);

    // Adds the block's derivatives by its points z to `points.out`. A point's result does not
    // depend on the other points z. The gradient's own sums are left meaningless.
    void (*point_gradient)(const KernelBlock<double>& block, const PointSums& points,
                           const GradientSums& gradient);

    // Stores the kernel's value for each pair at (first, second). With `keep`, the scratch has room
    // for every run's tape, which lane_gradient then reads.
    void (*lane_kernel)(const LaneBlock& block, const GradientSums& gradient, bool keep,
                        LaneMatrix out);

    // Adds the derivatives of u' K w to the gradient's sums, where the pairs are K's lower
    // triangle.
    void (*lane_gradient)(const LaneBlock& block, const double* u, const double* w,
                          const GradientSums& gradient);

    // Cholesky, in place, with the inverse of each pivot on the diagonal. A member whose pivot is
    // not above `least_share` of its diagonal entry is dropped, by an inverse of zero. The last
    // diagonal entry is left as the last member's conditional variance.
    void (*lane_factor)(LaneMatrix a, double least_share);

    // v becomes L^-1 v, or L'^-1 v, where L is that factor without its last member.
    void (*lane_solve)(LaneMatrix l, bool transposed, double* v);

    // Banded forward substitution: Z (m x n) = C L'^-1, for a lower triangular L with `width`
    // subdiagonals. `z` starts with the `width` columns that precede Z's. A row of `l` holds L's
    // block of `width` columns left of the diagonal block, and then the diagonal block. m is a
    // multiple of lanes, and n and width are multiples of tile_rows.
    void (*solve_band)(Index m, Index n, Index width, Panels<const double> l,
                       Panels<const double> c, Panels<double> z);

    // values += length (raised - lowered), for two rows of the kernel matrix. Returns the index at
    // which values + up is least, which is the next coefficient to raise.
    Index (*step_pair)(const PairSearch& search, double length, const double* raised,
                       const double* lowered);

    // Returns the coefficient to lower as `first` rises: one with nearly the greatest gain to
    // second order. `row` is the kernel matrix's row for `first`.
    Index (*best_partner)(const PairSearch& search, Index first, const double* row);
};

extern const Table baseline_table;
extern const Table avx2_table;
extern const Table avx512_table;

}  // namespace mercer::simd
