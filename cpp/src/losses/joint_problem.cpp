#include "losses/joint_problem.hpp"

#include "linalg/passes.hpp"

namespace mercer {
namespace {

class SeparateProblems final : public JointProblem {
  public:
    explicit SeparateProblems(std::vector<LossProblem> problems)
        : JointProblem(problems.front(), count_of(problems), false),
          problems_(std::move(problems)) {}

    [[nodiscard]] JointResponses respond(Team& team, const Matrix& z) const override {
        JointResponses all{Matrix(z.rows(), functions), Matrix(z.rows(), functions)};
        sum_over_rows<0>(team, z.size(), [&](Index place) {
            const LossProblem& own = at(problems_, place / z.rows());
            const ProximalStep step =
                own.loss.proximal_step(own.example(place % z.rows()), z(place), 0, 0);
            all.coefficients(place) = step.coefficient;
            all.curvatures(place) = step.curvature;
            return std::array<double, 0>{};
        });
        return all;
    }

    [[nodiscard]] JointSums sums(Team& team, const Matrix& z, const Matrix& c) const override {
        JointSums all{RowVector(functions), RowVector(functions), RowVector(functions)};
        for (Index k = 0; k < functions; ++k) {
            const LossProblem& own = at(problems_, k);
            const auto [loss, capped, gap] = sum_over_rows<3>(team, z.rows(), [&](Index i) {
                return std::array{own.loss.value(own.example(i), z(i, k)),
                                  own.capped_loss(i, z(i, k)),
                                  own.loss.gap(own.example(i), c(i, k), z(i, k))};
            });
            all.loss[k] = loss;
            all.capped_loss[k] = capped;
            all.gap[k] = gap;
        }
        return all;
    }

    [[nodiscard]] RowVector best_intercept(Team& team, const Matrix& values,
                                           RowVector start) const override {
        for (Index k = 0; k < functions; ++k) {
            start[k] = smoothed_intercept(team, at(problems_, k), values.col(k), {}, start[k]);
        }
        return start;
    }

    [[nodiscard]] Matrix feasible(Team& team, Matrix c) const override {
        for_each_column(team, c,
                        [&](Index k) { c.col(k) = make_feasible(at(problems_, k), c.col(k)); });
        return c;
    }

  private:
    std::vector<LossProblem> problems_;
};

}  // namespace

std::unique_ptr<const JointProblem> separate_problems(std::vector<LossProblem> problems) {
    return std::make_unique<SeparateProblems>(std::move(problems));
}

std::vector<LossSolution> certify_jointly(Team& team, const JointProblem& problem,
                                          const JointCandidate& candidate) {
    const RowVector intercept = problem.best_intercept(team, candidate.values, candidate.intercept);
    const JointSums sums =
        problem.sums(team, candidate.values.rowwise() + intercept, candidate.dual_coef);
    const RowVector penalties = problem.pooled(candidate.squared_norms) / 2;
    const RowVector distances = problem.pooled(candidate.distances);
    std::vector<LossSolution> solutions(static_cast<std::size_t>(problem.functions));
    for (Index k = 0; k < problem.functions; ++k) {
        LossSolution& solution = at(solutions, k);
        solution.dual_coef = candidate.dual_coef.col(k);
        solution.intercept = intercept[k];
        solution.squared_norm = candidate.squared_norms[k];
        solution.objective = sums.loss[k] + penalties[k];
        solution.capped_objective = sums.capped_loss[k] + penalties[k];
        bound_gap(sums.gap[k] + distances[k] / 2, solution);
    }
    return solutions;
}

}  // namespace mercer
