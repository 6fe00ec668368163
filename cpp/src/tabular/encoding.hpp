// From the columns of a table to features.
//
// Each column has a few numeric parts. A part that varies in the training rows is a feature, and
// its value becomes a position among its quantiles, the knots. Position 2.5 is half way from the
// third knot to the fourth. So units, offsets and heavy tails are gone before any member sees a
// row.
#pragma once

#include <string>
#include <vector>

#include "linalg/dense.hpp"
#include "tabular/cells.hpp"

namespace mercer {

struct ColumnCoding {
    // A number's or a date's last part says whether it is a gap.
    [[nodiscard]] Index parts() const {
        if (has_labels(kind)) {
            return codes.rows();
        }
        return kind == ColumnKind::dates ? date_parts + 1 : 2;
    }
    [[nodiscard]] Index gap_code() const { return count_of(categories); }
    [[nodiscard]] Index unseen_code() const { return count_of(categories) + 1; }
    [[nodiscard]] Index code_of(const std::string& label) const;

    std::string name;
    ColumnKind kind = ColumnKind::numbers;
    double fill = 0;  // A number or a date that is a gap takes this value.

    // These are sorted. A category of one row is not among them, and counts as unseen.
    std::vector<std::string> categories;
    Matrix codes;  // It has the parts of each category, then of a gap, then of an unseen one.
    double unseen_share = 0;  // So many of the training rows that have a category count as unseen.
};

struct EncodedFeature {
    Index column;
    Index part;
    Vector knots;  // They increase, and there are at least two.

    [[nodiscard]] Index segments() const { return knots.size() - 1; }
    // A value beyond the outer knots takes their position.
    [[nodiscard]] double position(double value) const;
};

struct Encoding {
    [[nodiscard]] Index size() const { return count_of(features); }

    std::vector<ColumnCoding> columns;
    std::vector<EncodedFeature> features;  // They are in the order of their columns.
};

// One column of a table, read as its coding says.
class ColumnReader {
  public:
    // Throws std::invalid_argument if the column holds another kind of entry. Both must outlive
    // this.
    ColumnReader(const ColumnCoding& coding, const TableColumn& column, Index position);

    // For a column of categories, this is a column of `codes`.
    [[nodiscard]] Index code(Index row) const;
    void store_parts(Index row, double* out) const;

  private:
    const ColumnCoding& coding_;
    const TableColumn& column_;
    std::vector<double> of_labels_;  // Each label has its code here, or its date.
};

// A table's columns, matched with those of an encoding. Both must outlive this.
class TableReader {
  public:
    // Throws std::invalid_argument for a table that does not suit the encoding.
    TableReader(const Encoding& encoding, const Table& x);

    // Returns the features' positions for some rows, with a column for each.
    [[nodiscard]] Matrix positions(Team& team, Index top, Index count) const;

    struct Used {
        Index column;  // in the encoding
        const TableColumn* entries;
        ColumnReader reader;
    };
    // They are the columns that have any feature.
    [[nodiscard]] const std::vector<Used>& used() const { return used_; }

  private:
    const Encoding& encoding_;
    std::vector<Used> used_;
};

}  // namespace mercer
