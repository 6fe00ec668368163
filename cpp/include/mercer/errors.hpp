// Failures are exceptions. A bad value is a std::invalid_argument that names the argument and the
// cause; the rest are here.
#pragma once

#include <stdexcept>

#include "mercer/detail/export.hpp"

namespace mercer {

// The input was valid, but floating point could not produce the answer.
class MERCER_API NumericalError : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

// The system is singular to working precision, or not positive definite.
class MERCER_API SingularError : public NumericalError {
  public:
    using NumericalError::NumericalError;
};

// The solver could not reach the tolerance.
class MERCER_API ConvergenceError : public NumericalError {
  public:
    using NumericalError::NumericalError;
};

// The call needs more than Execution::max_memory. Thrown before the memory is allocated.
class MERCER_API MemoryError : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

// Not a model file, or one that is damaged, too new, or past a limit of the format.
class MERCER_API FormatError : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

// Execution::progress returned false.
class MERCER_API Cancelled : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

}  // namespace mercer
