#include "kernels/embedding.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/callbacks.hpp"

namespace mercer {
namespace {

// So many points pass through the maps at a time. It is a multiple of every lane count.
constexpr Index mapped_rows = 192;

// Each point is read in one run, which is several times faster for wide rows.
template <class T, class Entries>
void embed_copies(Entries entries, const Points& points, const Embedding& embedding,
                  Panels<T> out) {
    const Index step = lanes<T>();
    const Index count = count_of(embedding.columns);
    const Index* const chosen = embedding.columns.data();
    const double* const center = embedding.origin.empty() ? nullptr : embedding.origin.data();
    for (Index top = 0; top < points.size(); top += step, out.data += out.stride) {
        for (Index lane = 0; lane < std::min(step, points.size() - top); ++lane) {
            const Index row = points.number(top + lane);
            for (Index j = 0; j < count; ++j) {
                const double value = entries(row, chosen[j]);
                out.data[j * step + lane] =
                    static_cast<T>(center == nullptr ? value : value - center[j]);
            }
        }
    }
}

// `read(i, j)` gives feature j of point i.

template <class T, class Read>
void embed_on_circles(Read read, Index rows, Index count, double period, Panels<T> out) {
    constexpr double two_pi = 6.283185307179586;
    constexpr Index batch = 64;
    std::array<double, batch> angles{};
    std::array<double, batch> sines{};
    std::array<double, batch> cosines{};
    for (Index top = 0; top < rows; top += batch) {
        const Index height = std::min(batch, rows - top);
        for (Index j = 0; j < count; ++j) {
            for (Index i = 0; i < height; ++i) {
                // The remainder is exact, so a timestamp keeps its phase.
                at(angles, i) = std::remainder(read(top + i, j), period) / period * two_pi;
            }
            microkernels<double>().sincos(height, angles.data(), sines.data(), cosines.data());
            const auto put = [&](const double* values, Index feature) {
                for_each_entry(from(out, top, feature), height, 1, [=](T& value, Index i, Index) {
                    value = static_cast<T>(values[i]);
                });
            };
            put(cosines.data(), j);
            put(sines.data(), count + j);
        }
    }
}

template <class T, class Read>
void embed_directions(Read read, Index rows, Index count, bool keep_norm, Panels<T> out) {
    const Index step = lanes<T>();
    for (Index i = 0; i < rows; ++i) {
        T* const features = from(out, i, 0).data;
        double largest = 0;
        for (Index j = 0; j < count; ++j) {
            largest = std::max(largest, std::abs(read(i, j)));
        }
        if (largest == 0) {
            features[0] = 1;  // any direction will do: the factor stays zero
            continue;
        }
        double sum = 0;  // scaled by the largest, so that it neither overflows nor underflows
        for (Index j = 0; j < count; ++j) {
            sum += (read(i, j) / largest) * (read(i, j) / largest);
        }
        const double root = std::sqrt(sum);
        for (Index j = 0; j < count; ++j) {
            features[j * step] = static_cast<T>(read(i, j) / largest / root);
        }
        features[count * step] = static_cast<T>(keep_norm ? largest * root : 1);
    }
}

}  // namespace

Index Embedding::width() const {
    const auto count = static_cast<Index>(columns.size());
    if (kind == Kind::copy) {
        return count;
    }
    if (kind == Kind::harmonics || kind == Kind::basis) {
        return (kind == Kind::harmonics ? 2 : 1) * count_of(spectrum);
    }
    return kind == Kind::circle ? 2 * count : count + 1;
}

void Embedding::center_on(const Points& points) {
    struct Extent {
        Index position;
        double least;
        double most;
    };
    const auto is_near = [](const Extent& r) {
        return !(r.least > 0 ? r.most / 3.5 <= r.least : r.most < 0 && r.least / 3.5 >= r.most);
    };
    // Most columns drop out within a few rows.
    std::vector<Extent> far;
    for (Index j = 0; j < count_of(columns) && points.size() > 0; ++j) {
        far.push_back({j, infinity, -infinity});
    }
    const auto extend = [&](const Points& some) {
        for (Index i = 0; i < some.size() && !far.empty(); ++i) {
            for (Extent& range : far) {
                const double next =
                    entry(some.storage(), some.number(i), at(columns, range.position));
                range = {range.position, std::min(range.least, next), std::max(range.most, next)};
            }
            far.erase(std::remove_if(far.begin(), far.end(), is_near), far.end());
        }
    };
    for (Index top = 0; top < points.size() && !far.empty(); top += mapped_rows) {
        with_mapped(maps, count_of(maps),
                    points.range(top, std::min(mapped_rows, points.size() - top)),
                    std::cref(extend));
    }
    origin.assign(far.empty() ? 0 : columns.size(), 0);
    for (const Extent& range : far) {
        at(origin, range.position) = range.least * std::sqrt(range.most / range.least);
    }
}

template <class T>
void Embedding::apply(const Points& points, Panels<T> out) const {
    const Index step = maps.empty() ? points.size() : mapped_rows;
    for (Index top = 0; top < points.size(); top += step) {
        const auto embed = [&](const Points& some) { apply_to_mapped(some, from(out, top, 0)); };
        with_mapped(maps, count_of(maps), points.range(top, std::min(step, points.size() - top)),
                    std::cref(embed));
    }
}

template <class T>
void Embedding::apply_to_mapped(const Points& points, Panels<T> out) const {
    const auto count = static_cast<Index>(columns.size());
    const Index rows = points.size();
    const auto embed = [&](auto entries) {
        const auto read = [&points, entries, chosen = columns.data()](Index i, Index j) -> double {
            return entries(points.number(i), chosen[j]);
        };
        if (kind == Kind::copy) {
            embed_copies(entries, points, *this, out);
        } else if (kind == Kind::circle) {
            embed_on_circles(read, rows, count, period, out);
        } else if (kind == Kind::harmonics) {
            const auto multiple = [read](Index i, Index m) {
                return times(m, std::remainder(read(i, 0), 1.0));
            };
            embed_on_circles(multiple, rows, count_of(spectrum), 1, out);
        } else if (kind == Kind::basis) {
            const Matrix values = evaluate_basis(*basis, count_of(spectrum),
                                                 points.gathered().coordinates(), columns);
            pack(view(values), out);
        } else {
            embed_directions(read, rows, count, kind == Kind::direction_and_norm, out);
        }
    };
    if (points.is_sparse()) {
        embed([&](Index i, Index j) { return entry(points.storage(), i, j); });
    } else {
        with_entries(points.storage(), embed);
    }
    if (!spectrum.empty()) {
        const Buffer<double> roots(width());
        for (Index j = 0; j < width(); ++j) {
            roots[j] = std::sqrt(at(spectrum, j % count_of(spectrum)));
        }
        for_each_entry(out, rows, width(),
                       [&](T& value, Index, Index j) { value = static_cast<T>(value * roots[j]); });
    }
}

template void Embedding::apply(const Points&, Panels<float>) const;
template void Embedding::apply(const Points&, Panels<double>) const;

}  // namespace mercer
