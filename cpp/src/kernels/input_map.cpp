#include "kernels/input_map.hpp"

#include <algorithm>

#include "runtime/checks.hpp"

namespace mercer {

InputMap::InputMap(const KernelNode& transform, Index dimension)
    : dimension_(dimension),
      columns_(transform.columns_among(dimension)),
      reads_all_(transform.columns.empty()) {
    const std::vector<double>& entries = transform.values(0);
    const auto rows = static_cast<Index>(transform.value(1));
    require(count_of(entries) == rows * count_of(columns_), "matrix has ", count_of(entries) / rows,
            " columns, but the kernel acts on ", columns_.size(), " features");
    transposed_ = Eigen::Map<const Matrix>(entries.data(), count_of(columns_), rows);
}

void InputMap::gather(const Points& x, Eigen::Map<Matrix>& out) const {
    for (Index i = 0; i < x.size(); ++i) {
        for (Index j = 0; j < inputs(); ++j) {
            out(j, i) = entry(x.storage(), x.number(i), at(columns_, j));
        }
    }
}

void InputMap::apply(const Points& x, Eigen::Map<Matrix>& out) const {
    // The width alone picks the loop, so that a row has the same image whether it is sparse or
    // dense.
    constexpr Index most_gathered = 1024;
    if (inputs() > most_gathered && reads_all_) {
        for (Index i = 0; i < x.size(); ++i) {
            for_each_nonzero(x.storage(), x.number(i), [&](Index j, double value) {
                out.col(i) += value * transposed_.row(j).transpose();
            });
        }
        return;
    }
    constexpr Index step = 24;
    Scratch<> block(inputs(), std::min(step, x.size()));
    for (Index top = 0; top < x.size(); top += step) {
        const Index count = std::min(step, x.size() - top);
        gather(x.range(top, count), block);
        microkernels<double>().multiply(
            outputs(), inputs(), row_major(transposed_.data(), inputs()), count,
            {block.data(), inputs()}, {&out(0, top), outputs()}, nullptr);
    }
}

Matrix InputMap::by_inputs(const Matrix& by_outputs) const {
    Matrix chosen = Matrix::Zero(inputs(), by_outputs.cols());
    microkernels<double>().multiply_transposed(
        outputs(), inputs(), row_major(transposed_.data(), inputs()), chosen.cols(),
        read(by_outputs), write(chosen), nullptr);
    if (reads_all_) {
        return chosen;
    }
    Matrix all = Matrix::Zero(dimension_, chosen.cols());
    for (Index j = 0; j < inputs(); ++j) {
        all.row(at(columns_, j)) = chosen.row(j);
    }
    return all;
}

Vector InputMap::by_entries(const Points& x, const Matrix& by_outputs) const {
    Scratch<> points(inputs(), x.size());
    gather(x, points);
    const Matrix weights = by_outputs.transpose();
    Vector sums = Vector::Zero(transposed_.size());
    microkernels<double>().multiply_transposed(
        x.size(), inputs(), row_major<const double>(points.data(), inputs()), outputs(),
        read(weights), {sums.data(), inputs()}, nullptr);
    return sums;
}

void with_mapped(const InputMaps& maps, Index count, const Points& x,
                 const std::function<void(const Points&)>& use) {
    if (count == 0) {
        use(x);
        return;
    }
    const InputMap& last = *at(maps, count - 1);
    const auto apply_last = [&](const Points& inputs) {
        Scratch<> images(last.outputs(), inputs.size());
        last.apply(inputs, images);
        use(Points(view(images).transposed()));
    };
    with_mapped(maps, count - 1, x, std::cref(apply_last));
}

Points mapped(const InputMaps& maps, const Points& x) {
    Points result = x;
    if (!maps.empty()) {
        with_mapped(maps, count_of(maps), x, [&](const Points& images) {
            result = Points(to_matrix(images.coordinates()));
        });
    }
    return result;
}

}  // namespace mercer
