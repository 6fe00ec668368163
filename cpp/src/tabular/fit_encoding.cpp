// A category's parts are its mean target (target encoding), its frequency, and an indicator for
// each of the commonest categories (one-hot encoding). The shrinkage and the cross fitting of the
// means follow
// https://scikit-learn.org/stable/modules/generated/sklearn.preprocessing.TargetEncoder.html.
#include "tabular/fit_encoding.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/median.hpp"
#include "runtime/random.hpp"

namespace mercer {
namespace {

constexpr Index most_mean_parts = 8;
constexpr Index most_indicators = 6;
constexpr double least_rows_for_indicator = 10;
// A rarer category's mean shows too much of each row's own target, so those rows get the mean of
// the other folds.
constexpr double least_rows_for_own_mean = 30;
constexpr Index mean_folds = 5;

// Many classes share a few columns of random signs, which still tell any two apart.
Matrix targets_to_average(const Matrix& targets) {
    if (targets.cols() <= most_mean_parts) {
        return targets;
    }
    Random random(0, 0);
    return targets.lazyProduct(Matrix(
        Matrix::NullaryExpr(targets.cols(), most_mean_parts, [&] { return random.sign(); })));
}

// The weighted sums of the targets in each category. A mean is shrunk towards zero by as much as
// the categories' spread suggests (empirical Bayes).
class CategoryMeans {
  public:
    CategoryMeans(const Indices& codes, Index count, const TrainingRows& rows,
                  const Matrix& targets)
        : sums_(Matrix::Zero(targets.cols(), count * mean_folds)),
          weights_(Matrix::Zero(mean_folds, count)) {
        double squares = 0;
        for (Index i = 0; i < rows.tuning; ++i) {
            sums_.col(at(codes, i) * mean_folds + i % mean_folds) +=
                rows.weights[i] * targets.row(i).transpose();
            weights_(i % mean_folds, at(codes, i)) += rows.weights[i];
            squares += rows.weights[i] * targets.row(i).squaredNorm();
        }
        // This is the one-way analysis of variance.
        double between = 0;
        double groups = 0;
        for (Index code = 0; code < count; ++code) {
            if (const double weight = weights_.col(code).sum(); weight > 0) {
                between += sum_of(code).squaredNorm() / weight;
                ++groups;
            }
        }
        const double noise = (squares - between) / std::max(as_double(rows.tuning) - groups, 1.0);
        const double signal = (between - groups * noise) / weights_.sum();
        prior_weight_ = signal > 0 ? std::clamp(noise / signal, 1.0, 50.0) : 50;
    }

    [[nodiscard]] Vector mean(Index code) const {
        return sum_of(code) / (weights_.col(code).sum() + prior_weight_);
    }

    [[nodiscard]] Vector mean_without(Index code, Index fold) const {
        return (sum_of(code) - sums_.col(code * mean_folds + fold)) /
               (weights_.col(code).sum() - weights_(fold, code) + prior_weight_);
    }

  private:
    [[nodiscard]] Vector sum_of(Index code) const {
        return sums_.middleCols(code * mean_folds, mean_folds).rowwise().sum();
    }

    Matrix sums_;
    Matrix weights_;
    double prior_weight_;
};

void choose_categories(const TableColumn& column, const TrainingRows& rows, ColumnCoding& coding) {
    Indices counts(column.labels.size(), 0);
    double present = 0;
    for (const Index row : rows.numbers) {
        if (const double value = at(column.values, row); !std::isnan(value)) {
            ++at(counts, static_cast<Index>(value));
            ++present;
        }
    }
    for (Index k = 0; k < count_of(counts); ++k) {
        if (at(counts, k) > 1) {
            coding.categories.push_back(at(column.labels, k));
        } else if (at(counts, k) == 1) {
            coding.unseen_share += 1 / present;
        }
    }
    std::sort(coding.categories.begin(), coding.categories.end());
    coding.categories.erase(std::unique(coding.categories.begin(), coding.categories.end()),
                            coding.categories.end());
}

// Sets the coding's codes, and returns the parts of each training row.
Matrix code_categories(const TableColumn& column, const TrainingRows& rows, const Matrix& targets,
                       ColumnCoding& coding) {
    choose_categories(column, rows, coding);
    const ColumnReader reader(coding, column, 0);
    Indices codes = rows.numbers;
    Vector counts = Vector::Zero(coding.unseen_code() + 1);
    for (Index& code : codes) {
        code = reader.code(code);
        ++counts[code];
    }
    Indices common = indices_where(counts.size(), [&](Index k) { return counts[k] > 0; });
    const Index present = count_of(common);
    std::stable_sort(common.begin(), common.end(),
                     [&](Index a, Index b) { return counts[a] > counts[b]; });
    if (present <= 2) {
        // One indicator says all, and any other entry lies at its mean.
        coding.codes = Matrix::Constant(1, counts.size(), counts[common.front()] / counts.sum());
        coding.codes(0, common.back()) = 0;
        coding.codes(0, common.front()) = 1;
        return coding.codes(Eigen::indexing::all, codes);
    }
    Index indicators = 0;
    while (indicators < std::min(present, most_indicators) &&
           (present <= most_indicators ||
            counts[at(common, indicators)] >= least_rows_for_indicator)) {
        ++indicators;
    }

    const CategoryMeans means(codes, counts.size(), rows, targets);
    const Index width = targets.cols();
    coding.codes = Matrix::Zero(width + 1 + indicators, counts.size());
    for (Index code = 0; code < counts.size(); ++code) {
        coding.codes.col(code).head(width) = means.mean(code);
        coding.codes(width, code) =
            indicators == present || code == coding.unseen_code() ? 0 : std::log1p(counts[code]);
    }
    for (Index k = 0; k < indicators; ++k) {
        coding.codes(width + 1 + k, at(common, k)) = 1;
    }
    Matrix parts = coding.codes(Eigen::indexing::all, codes);
    for (Index i = 0; i < rows.tuning; ++i) {
        if (counts[at(codes, i)] < least_rows_for_own_mean) {
            parts.col(i).head(width) = means.mean_without(at(codes, i), i % mean_folds);
        }
    }
    return parts;
}

// Sets the coding's fill, and returns the parts of each training row.
Matrix code_numbers(const TableColumn& column, const TrainingRows& rows, ColumnCoding& coding) {
    const Vector values =
        Eigen::Map<const Vector>(column.values.data(), count_of(column.values))(rows.numbers);
    const Indices present =
        indices_where(values.size(), [&](Index i) { return !std::isnan(values[i]); });
    coding.fill = present.empty() ? 0 : median(values(present));
    const ColumnReader reader(coding, column, 0);
    Matrix parts(coding.parts(), rows.size());
    for (Index i = 0; i < rows.size(); ++i) {
        reader.store_parts(at(rows.numbers, i), parts.col(i).data());
    }
    return parts;
}

// Few distinct values are all knots. Otherwise the knots are even quantiles, with more in the
// tails.
Vector knots_of(const Eigen::Ref<const RowVector, 0, Eigen::InnerStride<>>& values) {
    constexpr Index segments = 32;
    constexpr Index most_sorted = 50'000;  // The rows are in a random order.
    std::vector<double> sorted(values.begin(),
                               values.begin() + std::min(values.size(), most_sorted));
    sorted.push_back(values.minCoeff());
    sorted.push_back(values.maxCoeff());
    std::sort(sorted.begin(), sorted.end());
    std::vector<double> knots;
    std::unique_copy(sorted.begin(), sorted.end(), std::back_inserter(knots));
    if (count_of(knots) > segments + 1) {
        const Index last = count_of(sorted) - 1;
        Indices ranks{last / 512, last / 128, last - last / 128, last - last / 512};
        for (Index k = 0; k <= segments; ++k) {
            ranks.push_back(k * last / segments);
        }
        // A value that many rows share takes several quantiles, so the distinct values add theirs.
        std::vector<double> chosen;
        for (const Index rank : ranks) {
            chosen.push_back(at(sorted, rank));
        }
        for (Index k = 1; k < 8 && 2 * count_of(knots) < last; ++k) {
            chosen.push_back(at(knots, k * count_of(knots) / 8));
        }
        std::sort(chosen.begin(), chosen.end());
        knots.assign(chosen.begin(), std::unique(chosen.begin(), chosen.end()));
    }
    return Eigen::Map<const Vector>(knots.data(), count_of(knots));
}

struct CodedColumn {
    ColumnCoding coding;
    std::vector<EncodedFeature> features;
    Matrix positions;
};

CodedColumn code_column(const Table& x, Index j, const TrainingRows& rows, const Matrix& targets) {
    const TableColumn& column = at(x.columns(), j);
    CodedColumn coded;
    coded.coding.name = column.name;
    coded.coding.kind = column.kind;
    const Matrix parts = has_labels(column.kind)
                             ? code_categories(column, rows, targets, coded.coding)
                             : code_numbers(column, rows, coded.coding);
    for (Index part = 0; part < parts.rows(); ++part) {
        if (Vector knots = knots_of(parts.row(part)); knots.size() > 1) {
            coded.features.push_back({j, part, std::move(knots)});
        }
    }
    coded.positions =
        Matrix::NullaryExpr(count_of(coded.features), rows.size(), [&](Index f, Index i) {
            const EncodedFeature& feature = at(coded.features, f);
            return feature.position(parts(feature.part, i));
        });
    return coded;
}

}  // namespace

EncodedRows fit_encoding(Team& team, const Table& x, const TrainingRows& rows,
                         const Matrix& targets) {
    const Matrix averaged = targets_to_average(targets);
    double most_features = 0;
    for (const TableColumn& column : x.columns()) {
        const Index of_labels =
            averaged.cols() + 1 + std::min<Index>(count_of(column.labels) + 1, most_indicators);
        most_features += as_double(
            has_labels(column.kind) ? of_labels : ColumnCoding{{}, column.kind, 0, {}, {}}.parts());
    }
    const auto reserved =
        team.budget().reserve(times(rows.size(), 2 * most_features + 16, sizeof(double)),
                              "Encoding the table", "Fit fewer rows or columns");

    std::vector<CodedColumn> coded(x.columns().size());
    team.for_each({"encoding", times(rows.size(), most_features, 3000)}, count_of(coded),
                  [&](Index j) { at(coded, j) = code_column(x, j, rows, averaged); });
    EncodedRows result;
    for (CodedColumn& column : coded) {
        result.encoding.columns.push_back(std::move(column.coding));
        result.encoding.features.insert(result.encoding.features.end(), column.features.begin(),
                                        column.features.end());
    }
    result.positions.resize(result.encoding.size(), rows.size());
    Index first = 0;
    for (const CodedColumn& column : coded) {
        result.positions.middleRows(first, column.positions.rows()) = column.positions;
        first += column.positions.rows();
    }
    return result;
}

}  // namespace mercer
