#include <Eigen/LU>
#include <filesystem>

#include "engines/exact/preconditioners.hpp"
#include "evaluate/source.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/inverse.hpp"
#include "mercer/mercer.hpp"
#include "support.hpp"
#include "tabular/batch_loss.hpp"
#include "tabular/cells.hpp"
#include "tabular/partition.hpp"
#include "tabular/warp_parameters.hpp"

using namespace test;
using mercer::Table;

namespace {

struct Shop {
    Shop() {
        const MatrixXd numbers = random_matrix(120, 1, 1);
        std::vector<std::optional<std::string>> colours;
        std::vector<double> days;
        for (Index i = 0; i < numbers.size(); ++i) {
            colours.push_back(i % 3 == 0 ? std::nullopt
                                         : std::optional<std::string>(i % 3 == 1 ? "red" : "blue"));
            days.push_back(86'400.0 * static_cast<double>(i));
            y.push_back(numbers(i) + (i % 3 == 1 ? 3 : 0));
            labels.emplace_back(i % 3 == 1 ? "yes" : "no");
        }
        table.add_numbers("size", {numbers.data(), numbers.data() + numbers.size()})
            .add_text("colour", colours)
            .add_dates("day", days);
        options.effort = 0.2;
    }

    Table table;
    std::vector<double> y;
    std::vector<std::string> labels;
    mercer::TabularOptions options;
};

}  // namespace

TEST_CASE("a tabular regressor predicts from raw rows, and so does its file") {
    const Shop shop;
    const mercer::TabularModel model =
        mercer::fit_tabular_regressor(shop.table, shop.y, shop.options);
    const double value = model.predict({0.5, "red", "1970-01-03"});
    CHECK(std::abs(value - 3.5) < 0.2);
    CHECK(value == model.predict({0.5, "red", 2 * 86'400}));
    CHECK(std::abs(model.predict({0, {}, {}})) < 0.2);
    CHECK(model.predict_interval({0.5, "red", 2 * 86'400}).lower < value);
    CHECK(model.warnings_for({0.5, "Red", 0}).size() == 1);

    Table other;
    other.add_dates("day", {2 * 86'400}).add_text("colour", {"red"});
    CHECK_THROWS_WITH((void)model.predict(other), doctest::Contains("'size'"));
    CHECK(model.predict(other.add_numbers("size", {0.5})) == std::vector{value});
    CHECK_THROWS_WITH((void)model.predict({"0.5", "red", 0}),
                      doctest::Contains("numbers stored as text"));
    CHECK_THROWS_AS((void)model.predict(mercer::Row{0.5}), std::invalid_argument);
    CHECK_THROWS_AS((void)model.predict_proba(other), std::invalid_argument);
    CHECK_THROWS_AS((void)mercer::TabularModel().predict(other), std::invalid_argument);

    const std::string path =
        std::filesystem::temp_directory_path() / ("table" + std::to_string(std::random_device()()));
    mercer::save(model, path);
    const mercer::SavedModel saved = mercer::load(path);
    std::filesystem::remove(path);
    CHECK(saved.kind() == "TabularRegressor");
    CHECK(saved.tabular().predict(shop.table) == model.predict(shop.table));
    CHECK(saved.predict(Eigen::RowVector3d(0.5, Table::gap, 0))(0) == model.predict({0.5, {}, 0}));
}

TEST_CASE("a tabular classifier has text for labels") {
    const Shop shop;
    const mercer::TabularModel model =
        mercer::fit_tabular_classifier(shop.table, shop.labels, shop.options);
    CHECK(model.labels() == std::vector<std::string>{"no", "yes"});
    CHECK(model.predict_labels(shop.table) == shop.labels);
    CHECK(model.predict_proba({0, "red", 0})[1] > 0.9);
    CHECK(model.feature_importances()[1] > 0.99);
}

TEST_CASE("dates are read in the forms of ISO 8601 only") {
    CHECK(mercer::parse_date("1969-12-31") == -86'400.0);
    CHECK(mercer::parse_date("2024-02-29T13:05:00.5Z") == 1'709'211'900.5);
    CHECK(mercer::parse_date("2024-02-29 14:35:00+01:30") == 1'709'211'900.0);
    CHECK(mercer::parse_date("2024-02-29 08:05-05:00") == 1'709'211'900.0);
    for (const char* const text : {"", "2024", "2023-02-29", "29/02/2024", "2024-02-29T13",
                                   "2024-02-29x13:05:00", "2024-02-29 13:05:00 CET"}) {
        CAPTURE(text);
        CHECK(!mercer::parse_date(text));
    }
}

TEST_CASE("the inverse's last diagonal entries come from the factor's last rows") {
    const mercer::Execution execution;
    mercer::Team team(execution);
    const MatrixXd x = random_matrix(250, 2, 1);
    const auto source =
        mercer::compiled_plan(mercer::rbf(0.3), 2)->source(&team, mercer::Points(x));
    mercer::RidgeProblem problem;
    problem.alpha = 0.1;
    auto factor = mercer::system_triangle<double>(team, *source, problem);
    mercer::cholesky(team, factor);
    const MatrixXd inverse =
        mercer::solve(team, factor, mercer::Inverse::of_matrix, MatrixXd::Identity(250, 250));
    for (const Index first : {0, 95, 96, 249}) {
        CHECK(max_error(mercer::inverse_diagonal(team, factor, first),
                        inverse.diagonal().tail(250 - first)) < 1e-11);
    }
}

TEST_CASE("each point lies in the leaf that it is routed to, also among ties") {
    const mercer::Execution execution;
    mercer::Team team(execution);
    MatrixXd points = random_matrix(3, 900, 1);
    points.row(0) = (4 * points.row(0)).array().round();
    points.rightCols(150).setConstant(0.25);
    const auto [partition, leaves] = mercer::partition_rows(team, points, 100, 0.5);
    Index count = 0;
    for (std::size_t k = 0; k < leaves.size(); ++k) {
        CHECK((leaves[k].own.size() <= 100 || leaves[k].own.size() == 150));
        CHECK(2 * leaves[k].margin.size() <= leaves[k].own.size());
        for (const Index i : leaves[k].own) {
            count += partition.leaf_of(points.col(i).data()) == static_cast<Index>(k) ? 1 : 0;
        }
    }
    CHECK(count == 900);
}

TEST_CASE("a warp's chain rule matches finite differences") {
    const mercer::Execution execution;
    mercer::Team team(execution);
    const Shop shop;
    const mercer::TrainingRows rows(team, shop.table, shop.y, false, {}, 0);
    const mercer::EncodedRows encoded = mercer::fit_encoding(team, shop.table, rows, rows.y);
    const mercer::WarpParameters parameters({1.5, mercer::TermRecipe::Start::ranks, 1, 2}, encoded);
    const VectorXd at = 0.5 * random_matrix(parameters.size(), 1, 2);
    const mercer::Warp warp = parameters.warp_at(at);
    const MatrixXd points = mercer::warped(team, {warp}, encoded.positions);
    const MatrixXd weights = random_matrix(points.rows(), points.cols(), 3);
    const auto value = [&](const VectorXd& x) {
        return mercer::warped(team, {parameters.warp_at(x)}, encoded.positions)
            .cwiseProduct(weights)
            .sum();
    };
    const VectorXd differences = VectorXd::NullaryExpr(at.size(), [&](Index k) {
        const VectorXd step = 1e-6 * VectorXd::Unit(at.size(), k);
        return (value(at + step) - value(at - step)) / 2e-6;
    });
    CHECK(max_error(parameters.pull_back(warp, at, encoded.positions, points, weights),
                    differences) < 1e-6);
}

TEST_CASE("the slopes of a batch's loss match finite differences") {
    constexpr Index m = 21;
    const MatrixXd y = random_matrix(m, 3, 1);
    const VectorXd weights = random_matrix(m, 1, 2).array() + 2;
    const MatrixXd covariance =
        mercer::rbf()(random_matrix(m, 2, 3)) + MatrixXd(0.3 * weights.cwiseInverse().asDiagonal());
    const auto loss = [&](const MatrixXd& c) {
        const MatrixXd inverse = c.inverse();
        const MatrixXd errors = inverse.diagonal().cwiseInverse().asDiagonal() * inverse * y;
        const double likelihood =
            std::log(c.determinant()) + m * std::log((y.transpose() * inverse * y).trace());
        return std::sqrt(3.0) / 2 *
               (0.3 * likelihood + 0.7 * m * std::log(weights.dot(errors.rowwise().squaredNorm())));
    };
    const MatrixXd differences = MatrixXd::NullaryExpr(m, m, [&](Index i, Index j) {
        MatrixXd step = MatrixXd::Zero(m, m);
        step(i, j) += 5e-7;
        step(j, i) += 5e-7;
        return (loss(covariance + step) - loss(covariance - step)) / 2e-6;
    });
    const mercer::Execution execution;
    mercer::Team team(execution);
    CHECK(max_error(mercer::loss_slopes(team, covariance, y, weights, 0.7), differences) < 1e-6);
}
