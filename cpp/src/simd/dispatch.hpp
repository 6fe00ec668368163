// Chooses the micro-kernels for this processor.
#pragma once

#include <type_traits>
#include <vector>

#include "simd/table.hpp"

namespace mercer::simd {

// The tables that this processor can run, slowest first.
std::vector<const Table*> supported_tables();

// Returns the fastest supported table, or the one that MERCER_ISA names. The first call fixes the
// choice, because the layout of packed data depends on the table's lane count.
const Table& active_table();

// Whether the active table's additions have units of their own, beside those that multiply and add.
bool has_separate_adders();

template <class T>
const Microkernels<T>& microkernels() {
    if constexpr (std::is_same_v<T, double>) {
        return active_table().float64;
    } else {
        return active_table().float32;
    }
}

}  // namespace mercer::simd
