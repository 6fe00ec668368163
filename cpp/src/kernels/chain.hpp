// State-space forms of kernels of one variable, whose Gaussian process is a Markov chain of a few
// states.
//
// A Matern process of P states solves the stochastic differential equation (D + 1)^P f = white
// noise, where D is the derivative in units of 1 / rate. The usual states are f and its
// derivatives. Here they are multiples of f, (D + 1) f, and so on: in that basis the transition
// matrix is triangular, and every entry of it and of the process noise is positive, so nothing
// cancels however close two points are.
#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>

#include "kernels/expression.hpp"
#include "runtime/views.hpp"

namespace mercer {

struct Chain {
    int states = 1;
    double rate = 0;  // 0 for the Min kernel: Brownian motion from the origin
    double variance = 1;
    Index column = 0;

    // Returns the chain of a scaled Min or Matern kernel on one feature, or nothing for a kernel
    // that has no state-space form.
    static std::optional<Chain> of(const KernelNode& kernel, Index dimension);

    // The position at which the state is known to be zero.
    [[nodiscard]] double origin() const;

    // Calls use(the number of states, as a type).
    template <class Use>
    void dispatch(Use use) const {
        if (states == 1) {
            use(std::integral_constant<int, 1>{});
        } else if (states == 2) {
            use(std::integral_constant<int, 2>{});
        } else {
            use(std::integral_constant<int, 3>{});
        }
    }
};

// The transitions across a batch of gaps between points, at unit variance. They are computed
// together so that the loops vectorise.
struct Transitions {
    static constexpr Index most = 256;

    // Multiplies the first `count` gaps in `time` by the rate, and computes `decay`. It computes
    // `noise` only if `with_noise`.
    void compute(const Chain& chain, Index count, bool with_noise);

    double time[most];
    double decay[most];  // exp(-time)
    double noise[most];  // the variance that f gains
};

template <int P>
struct State {
    double v[P];

    double& operator[](int i) { return v[i]; }
    double operator[](int i) const { return v[i]; }

    [[nodiscard]] State reversed() const {
        // With a loop here, GCC 12 at -O1 and -O2 gives wrong results for three states.
        static_assert(P <= 3);
        State result = *this;
        std::swap(result[0], result[P - 1]);
        return result;
    }

    [[nodiscard]] double dot(const State& other) const {
        double sum = 0;
        for (int i = 0; i < P; ++i) {
            sum += v[i] * other[i];
        }
        return sum;
    }
};

// A symmetric matrix.
template <int P>
struct Square {
    State<P> rows[P];

    State<P>& operator[](int i) { return rows[i]; }
    const State<P>& operator[](int i) const { return rows[i]; }

    [[nodiscard]] State<P> times(const State<P>& s) const {
        State<P> result{};
        for (int i = 0; i < P; ++i) {
            result[i] = rows[i].dot(s);
        }
        return result;
    }

    // Returns M X M', where X is this matrix and apply(s) is M s.
    template <class Apply>
    [[nodiscard]] Square between(Apply apply) const {
        Square half{};
        for (int j = 0; j < P; ++j) {
            const State<P> column = apply(rows[j]);
            for (int k = 0; k < P; ++k) {
                half[k][j] = column[k];
            }
        }
        for (int j = 0; j < P; ++j) {
            half[j] = apply(half[j]);
        }
        return half;
    }
};

// One step of the chain: the next state is A times the state, plus noise of covariance Q.
template <int P>
struct Transition {
    double time;
    double decay;
    double moments[2 * P - 1];  // the incomplete gamma function P(k + 1, 2 time)

    Transition(const Transitions& transitions, Index i)
        : time(transitions.time[i]), decay(transitions.decay[i]) {
        double terms[2 * P - 1] = {decay * decay};
        for (int k = 1; k < 2 * P - 1; ++k) {
            terms[k] = terms[k - 1] * (time * (2.0 / k));
        }
        moments[2 * P - 2] = transitions.noise[i];
        for (int k = 2 * P - 2; k > 0; --k) {
            moments[k - 1] = moments[k] + terms[k];
        }
    }

    [[nodiscard]] double q(int i, int j) const {
        // The stationary covariances.
        constexpr double second[2][2] = {{1, 1}, {1, 2}};
        constexpr double third[3][3] = {
            {1, 1, 2.0 / 3}, {1, 4.0 / 3, 4.0 / 3}, {2.0 / 3, 4.0 / 3, 8.0 / 3}};
        return (P == 3 ? third[i][j] : second[i][j]) * moments[2 * P - 2 - i - j];
    }

    // The first entry of A s / decay, less s[0].
    [[nodiscard]] double drift(const State<P>& s) const {
        if constexpr (P == 1) {
            return 0;
        } else if constexpr (P == 2) {
            return time * s[1];
        } else {
            return time * (s[1] + time / 2 * s[2]);
        }
    }

    // A s. It has no loop, since GCC 12's value range propagation miscompiles one here at -O2.
    [[nodiscard]] State<P> forward(const State<P>& s) const {
        if constexpr (P == 1) {
            return {{decay * s[0]}};
        } else if constexpr (P == 2) {
            return {{decay * (s[0] + drift(s)), decay * s[1]}};
        } else {
            return {{decay * (s[0] + drift(s)), decay * (s[1] + time * s[2]), decay * s[2]}};
        }
    }

    // (A s)[0] - s[0], without the cancellation.
    [[nodiscard]] double change(const State<P>& s) const {
        const double lost = time == 0 ? 0 : moments[0] / (1 + decay);
        return (P == 1 ? 0 : decay * drift(s)) - lost * s[0];
    }

    // A' r. It equals A applied to the states in reverse order.
    [[nodiscard]] State<P> backward(const State<P>& r) const {
        return forward(r.reversed()).reversed();
    }

    // A C A' + Q
    [[nodiscard]] Square<P> predict(const Square<P>& c) const {
        Square<P> next = c.between([this](const State<P>& s) { return forward(s); });
        for (int j = 0; j < P; ++j) {
            for (int k = j; k < P; ++k) {
                next[k][j] = next[j][k] = next[j][k] + q(j, k);
            }
        }
        return next;
    }

    // A' N A
    [[nodiscard]] Square<P> backward(const Square<P>& n) const {
        return n.between([this](const State<P>& r) { return backward(r); });
    }

    // Q r
    [[nodiscard]] State<P> spread(const State<P>& r) const {
        State<P> result{};
        for (int i = 0; i < P; ++i) {
            result[i] = q(i, 0) * r[0];
            for (int j = 1; j < P; ++j) {
                result[i] += q(i, j) * r[j];
            }
        }
        return result;
    }
};

// Returns the index of the first knot after `at`. Transition 0 then leads from the previous knot to
// `at`, and transition 1 from `at` to the returned knot.
inline Index transitions_to_knots(const Chain& chain, const double* knots, Index count, double at,
                                  Transitions& transitions) {
    const Index next = std::upper_bound(knots, knots + count, at) - knots;
    transitions.time[0] = at - (next == 0 ? chain.origin() : knots[next - 1]);
    transitions.time[1] = next == count ? 0 : knots[next] - at;
    transitions.compute(chain, 2, true);
    return next;
}

}  // namespace mercer
