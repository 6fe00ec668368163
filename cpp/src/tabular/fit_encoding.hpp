// Choosing the Encoding of a table.
#pragma once

#include "tabular/encoding.hpp"
#include "tabular/training_rows.hpp"

namespace mercer {

struct EncodedRows {
    Encoding encoding;
    Matrix positions;  // There is a column for each training row.
};

// `targets` are centred, and have a row for each training row. Those of the held-out rows are not
// read.
EncodedRows fit_encoding(Team& team, const Table& x, const TrainingRows& rows,
                         const Matrix& targets);

}  // namespace mercer
