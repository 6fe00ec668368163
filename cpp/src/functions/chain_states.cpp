#include "functions/chain_states.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {
namespace {

constexpr Index chain_task_rows = 4096;
constexpr double flops_per_search = 10'000;

// The way from a point to the knots on either side of it.
template <int P>
class Bridge {
  public:
    Bridge(const Chain& chain, const Matrix& knots, double at, Transitions& transitions)
        : count_(knots.size()),
          next_(transitions_to_knots(chain, knots.data(), count_, at, transitions)),
          arriving_(transitions, 0),
          leaving_(transitions, 1) {}

    [[nodiscard]] double value(const double* numbers) const {
        return carried(numbers)[0] + arriving_.spread(adjoint(numbers))[0];
    }

    // The derivative from the right. The second state is (D + 1) f, and a single state is driven by
    // the adjoint itself.
    [[nodiscard]] double slope(const double* numbers, double rate) const {
        const State<P> pulled = adjoint(numbers);
        if constexpr (P == 1) {
            return rate == 0 ? pulled[0] : rate * (2 * pulled[0] - value(numbers));
        } else {
            return rate * (carried(numbers)[1] + arriving_.spread(pulled)[1] - value(numbers));
        }
    }

  private:
    static State<P> state_at(const double* numbers, Index position) {
        State<P> state{};
        std::copy_n(numbers + position * P, P, state.v);
        return state;
    }

    [[nodiscard]] State<P> carried(const double* numbers) const {
        return next_ == 0 ? State<P>{} : arriving_.forward(state_at(numbers, 2 * next_ - 2));
    }
    [[nodiscard]] State<P> adjoint(const double* numbers) const {
        return next_ == count_ ? State<P>{} : leaving_.backward(state_at(numbers, 2 * next_ + 1));
    }

    Index count_;
    Index next_;
    Transition<P> arriving_;
    Transition<P> leaving_;
};

// The values at each row of x.
Scratch<> evaluate_chain(const Chain& chain, const Matrix& knots, const Matrix& numbers,
                         const ConstView& x) {
    Scratch<> values(x.rows, numbers.cols());
    chain.dispatch([&](auto states) {
        Transitions transitions;  // NOLINT: too large to clear for one row
        for (Index i = 0; i < x.rows; ++i) {
            const Bridge<decltype(states)::value> bridge(chain, knots, entry(x, i, chain.column),
                                                         transitions);
            for (Index t = 0; t < numbers.cols(); ++t) {
                values(i, t) = bridge.value(numbers.col(t).data());
            }
        }
    });
    return values;
}

}  // namespace

void ChainStates::evaluate(Team& team, const Points& x, const RowSink& sink) const {
    const Stage stage{"predicting", times(x.size(), flops_per_search)};
    team.for_each(stage, ceil_div(x.size(), chain_task_rows), [&](Index task) {
        const Index top = task * chain_task_rows;
        const ConstView rows =
            rows_of(x.coordinates(), top, std::min(chain_task_rows, x.size() - top));
        sink.write(top, view(evaluate_chain(chain, knots, numbers, rows)));
    });
}

void ChainStates::add_gradient(Team& team, const Matrix& columns, Targets targets, const Points& x,
                               double* out) const {
    const Index count = targets_per_point(columns, targets);
    const auto add_rows = [&](auto states, Index top, Index end) {
        Transitions transitions;  // NOLINT: too large to clear for one row
        for (Index i = top; i < end; ++i) {
            // A knot may be a kink, so this is the mean of the slopes just before it and at it.
            const double here = entry(x.storage(), x.number(i), chain.column);
            for (const double side : {std::nextafter(here, chain.origin()), here}) {
                const Bridge<decltype(states)::value> bridge(chain, knots, side, transitions);
                for (Index t = 0; t < count; ++t) {
                    const double* const own = columns.col(targets == Targets::own ? i : t).data();
                    out[(i * count + t) * x.dimension() + chain.column] +=
                        bridge.slope(own, chain.rate) / 2;
                }
            }
        }
    };
    const Stage stage{"differentiating", times(2, x.size(), flops_per_search)};
    team.for_each(stage, ceil_div(x.size(), chain_task_rows), [&](Index task) {
        chain.dispatch([&](auto states) {
            add_rows(states, task * chain_task_rows,
                     std::min(x.size(), (task + 1) * chain_task_rows));
        });
    });
}

}  // namespace mercer
