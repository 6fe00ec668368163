// One kernel ridge model of an ensemble.
#pragma once

#include <vector>

#include "functions/model_state.hpp"
#include "tabular/partition.hpp"
#include "tabular/warp.hpp"

namespace mercer {

struct EnsembleMember {
    // Returns its values, with a row for each of the positions' columns. No row depends on the
    // others.
    [[nodiscard]] Matrix evaluate(Team& team, const Eigen::Ref<const Matrix>& positions) const;

    std::vector<Warp> warps;
    Partition partition;
    std::vector<Model> leaves;  // They all have the same kernel.
    double weight = 1;
};

}  // namespace mercer
