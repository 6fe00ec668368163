// What it costs to keep kernel values in memory, as flops of the packed product.
#pragma once

namespace mercer {

// The cost of reading a byte from memory, or of touching a new one.
constexpr double flops_per_byte = 4;

// From this cost of a value on, storing it is a small part of a fit, and reading it as a float
// pays.
constexpr double least_flops_to_store = 140;

}  // namespace mercer
