#include "evaluate/gram_matrix.hpp"

#include <cmath>
#include <limits>
#include <type_traits>

#include "linalg/symmetric_product.hpp"

namespace mercer {
Stage GramMatrix::half_of_entries(const char* name, Index targets) const {
    const Stage parallel{name, times(size(), size(), flops_per_entry() / 2 + times(2, targets))};
    return parallel.serial_if(calls_back());
}

void GramMatrix::store_block(Team& team, Index row, Index rows, Index col, Index cols,
                             Panels<float> out) const {
    const Buffer<double> exact(round_up(rows, lanes<double>()) * cols);
    const Panels<double> scratch{exact.data(), cols * lanes<double>()};
    store_block(team, row, rows, col, cols, scratch);
    convert(rows, cols, read_only(scratch), out);
}

template <class T>
Triangle<T> GramMatrix::triangle(Team& team, const Adjust& adjust) const {
    Triangle<T> lower(size());
    const auto make = [&](Index row, Index rows, Index col, Index cols, Panels<T> out) {
        if (!adjust) {
            store_block(team, row, rows, col, cols, out);
        } else if constexpr (std::is_same_v<T, double>) {
            store_block(team, row, rows, col, cols, out);
            adjust(row, rows, col, cols, out);
        } else {
            const Buffer<double> exact(lower.edge() * lower.edge());
            const Panels<double> scratch{exact.data(), lower.edge() * lanes<double>()};
            store_block(team, row, rows, col, cols, scratch);
            adjust(row, rows, col, cols, scratch);
            convert(rows, cols, read_only(scratch), out);
        }
    };
    lower.fill(team, half_of_entries("kernel matrix", 0), make);
    return lower;
}

template Triangle<float> GramMatrix::triangle(Team&, const Adjust&) const;
template Triangle<double> GramMatrix::triangle(Team&, const Adjust&) const;

Matrix GramMatrix::multiply(Team& team, const Matrix& v) const {
    const auto tile = [&](Index row, Index rows, Index col, Index cols,
                          PanelMatrix<double>& scratch) {
        store_block(team, row, rows, col, cols, scratch.write());
        return scratch.read();
    };
    return multiply_by_tiles<double>(team, half_of_entries("kernel product", v.cols()), tile, v);
}

// Independent roundings make a matrix whose spectral norm is about twice the norm of a row.
bool StoredGram::floats_serve(Index size, double largest, double error) {
    return largest > 1e-20 && largest < 1e20 &&
           single_epsilon * largest * std::sqrt(as_double(size)) <= error;
}

StoredGram::StoredGram(Team& team, const GramMatrix& source, Form form)
    : source_(source), form_(form) {
    if (form == Form::doubles) {
        doubles_ = source.triangle<double>(team);
        return;
    }
    if (form == Form::floats) {
        floats_ = source.triangle<float>(team);
        return;
    }
    Triangle<float>& lower = floats_.emplace(size());
    const Index edge = lower.edge();
    remainders_ = Buffer<std::int32_t>(lower.tile_count() * edge * edge);
    const auto split = [&](Index row, Index rows, Index col, Index cols, Panels<float> out) {
        const Buffer<double> exact(edge * edge);
        const Panels<double> scratch{exact.data(), edge * lanes<double>()};
        source.store_block(team, row, rows, col, cols, scratch);
        // NOLINTNEXTLINE(readability-suspicious-call-argument): both are transposed
        simd::active_table().narrow(cols, rows, transpose_of(read_only(scratch)), transpose_of(out),
                                    &remainders_[out.data - lower.read(0, 0).data]);
    };
    lower.fill(team, source.half_of_entries("kernel matrix", 0), split);
}

void StoredGram::store_block(Team& team, Index row, Index rows, Index col, Index cols,
                             Panels<double> out) const {
    if (doubles_) {
        convert(rows, cols, doubles_->read_from(row, col), out);
    } else if (floats_ && is_exact()) {
        const Panels<const float> tile = floats_->read_from(row, col);
        const Index offset = tile.data - floats_->read(0, 0).data;
        // NOLINTNEXTLINE(readability-suspicious-call-argument): both are transposed
        simd::active_table().widen(cols, rows, transpose_of(tile),
                                   form_ == Form::split ? &remainders_[offset] : nullptr,
                                   transpose_of(out));
    } else {
        source_.store_block(team, row, rows, col, cols, out);
    }
}

Matrix StoredGram::multiply(Team& team, const Matrix& v) const {
    if (doubles_) {
        return multiply_symmetric(team, "kernel product", *doubles_, v);
    }
    return is_exact() ? GramMatrix::multiply(team, v) : source_.multiply(team, v);
}

GramMatrix::Product StoredGram::single_precision_product(Team& team, double /*error*/) const {
    if (!floats_) {
        return {};
    }
    return [&team, &lower = *floats_](const Matrix& v) {
        return multiply_symmetric(team, "kernel product", lower, v);
    };
}

}  // namespace mercer
