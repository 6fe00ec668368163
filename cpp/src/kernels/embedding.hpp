// What a kernel term computes once per point, so that a pair costs only a distance or a product.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "data/points.hpp"
#include "kernels/input_map.hpp"
#include "linalg/panels.hpp"
#include "mercer/block_kernel.hpp"

namespace mercer {

struct Embedding {
    enum class Kind : std::uint8_t {
        // The columns as they are.
        copy,
        // The cosines, then the sines, of 2 pi x / period. The chord between two such points is
        // 2 sin(pi (x - z) / period), so the periodic kernel is an RBF kernel on them.
        circle,
        // x / |x|, then 1 unless x is zero.
        direction,
        // x / |x|, then |x|.
        direction_and_norm,
        // The cosines, then the sines, of 2 pi m x, each times the root of spectrum[m].
        harmonics,
        // The basis, each function times the root of its entry in the spectrum.
        basis,
    };

    Kind kind = Kind::copy;
    InputMaps maps;  // The points pass through these first.
    std::vector<Index> columns;
    double period = 0;
    std::vector<double> spectrum;
    std::shared_ptr<const detail::BasisFunction> basis;
    // A copy that only distances read may be moved to an origin, which is empty for all zeros.
    bool movable = false;
    std::vector<double> origin;

    [[nodiscard]] Index width() const;

    // Moves the origin of each column whose values are far from zero, beside their range. By
    // Sterbenz's lemma the subtraction is then exact for these points, so no difference changes.
    void center_on(const Points& points);

    // Writes width() features for each row of `points`. `out` must start as zeros.
    template <class T>
    void apply(const Points& points, Panels<T> out) const;

    // The chain rule: from the derivatives by the features that apply() wrote, it returns those by
    // X's columns, with a column for each point. Those by the maps' entries are added to
    // `by_hyperparameters`, unless that is null.
    [[nodiscard]] Matrix pull_back(const Points& points, Panels<const double> features,
                                   Panels<const double> by_features,
                                   Vector* by_hyperparameters) const;

    bool operator==(const Embedding& other) const {
        return kind == other.kind && maps == other.maps && columns == other.columns &&
               period == other.period && spectrum == other.spectrum && basis == other.basis &&
               movable == other.movable;
    }

  private:
    template <class T>
    void apply_to_mapped(const Points& points, Panels<T> out) const;
};

}  // namespace mercer
