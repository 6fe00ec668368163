#include "mercer/model.hpp"

#include <limits>
#include <utility>

#include "kernels/gram_matrix.hpp"
#include "models/model_state.hpp"
#include "runtime/checks.hpp"

namespace mercer {

const detail::ModelState& Model::state() const {
    require(state_ != nullptr, "this Model is not fitted yet; get one from fit_ridge");
    return *state_;
}

Index Model::n_features() const { return state().points.program().features(); }
Index Model::n_targets() const { return state().dual_coef.cols(); }
const Summary& Model::summary() const { return state().summary; }

namespace detail {

ModelState::ModelState(std::optional<PointSet<double>> centers, Eigen::MatrixXd coefficients,
                       Eigen::VectorXd offsets)
    : dual_coef(std::move(coefficients)),
      intercept(std::move(offsets)),
      rkhs_norm(
          Eigen::VectorXd::Constant(intercept.size(), std::numeric_limits<double>::quiet_NaN())),
      points(centers ? std::move(*centers) : columns_as_points(view(dual_coef))) {
    if (centers) {
        packed_coef.emplace(view(dual_coef));
    }
}

void predict(const ModelState& model, const ConstView& x, const View& out,
             const Execution& execution) {
    model.points.program().check(x, "X");
    Team team(execution);
    const RowSink sink{out, model.intercept.data()};
    if (model.packed_coef) {
        model.points.multiply(team, "predicting", x, *model.packed_coef, sink);
    } else {
        multiply_given(team, x, model.points, sink);
    }
}

ConstView dual_coef(const ModelState& model) { return view(model.dual_coef); }
ConstView intercept(const ModelState& model) { return view(model.intercept); }
ConstView rkhs_norm(const ModelState& model) { return view(model.rkhs_norm); }

Model assemble_model(const Kernel* kernel, const ConstView& centers, const ConstView& dual_coef,
                     const ConstView& intercept) {
    require_data(dual_coef, "dual_coef");
    require_data(intercept, "intercept");
    require(intercept.rows == dual_coef.cols && intercept.cols == 1, "intercept has ",
            intercept.rows * intercept.cols, " values, but dual_coef has ", dual_coef.cols,
            " targets");
    std::optional<PointSet<double>> points;
    if (kernel != nullptr) {
        require(centers.rows == dual_coef.rows, "dual_coef has ", dual_coef.rows,
                " rows, but there are ", centers.rows, " training points");
        Program<double> program(kernel->node(), centers.cols);
        program.check(centers, "X");
        points.emplace(std::move(program), centers);
    }
    return Model(std::make_shared<const ModelState>(std::move(points), to_matrix(dual_coef),
                                                    to_matrix(intercept)));
}

}  // namespace detail
}  // namespace mercer
