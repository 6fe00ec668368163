// A Kalman filter and smoother, arranged so that nothing cancels. The innovation is carried as the
// change in y plus the previous error, because y less the filtered mean loses every digit at ties
// when alpha is tiny; and the values are kept, because sums of the coefficients cancel too.
#include "solvers/brownian.hpp"

#include <algorithm>

namespace mercer {

void solve_brownian(Team& team, Sample* samples, Index count, double alpha, double* knots,
                    double* values) {
    constexpr Index chunk = Index{1} << 20;
    const Index chunks = ceil_div(count, chunk);
    const Stage serial{"solving", 0};  // too little work for a second thread: chunks run in order

    Sample previous{};
    double variance = 0;
    double error = 0;
    double mean = 0;
    team.for_each(serial, chunks, [&](Index task) {
        // Local copies stay in registers; the stores below might alias the originals.
        Sample last = previous;
        double q = variance;
        double e = error;
        double a = mean;
        for (Index i = task * chunk; i < std::min(count, (task + 1) * chunk); ++i) {
            const Sample sample = samples[i];
            const double predicted = q + (sample.x - last.x);
            const double innovation = (sample.y - last.y) + e;
            const double gain = predicted / (predicted + alpha);
            const double kept = alpha / (predicted + alpha);
            e = kept * innovation;
            q = alpha * gain;
            a = kept * a + gain * sample.y;
            knots[i] = sample.x;
            values[i] = a;
            samples[i].x = predicted;
            samples[i].y = innovation;
            last = sample;
        }
        previous = last;
        variance = q;
        error = e;
        mean = a;
    });

    double later_coefficients = 0;
    team.for_each(serial, chunks, [&](Index task) {
        double r = later_coefficients;
        const Index end = count - task * chunk;
        for (Index i = end - 1; i >= std::max<Index>(0, end - chunk); --i) {
            const double predicted = samples[i].x;
            const double coefficient = (samples[i].y - predicted * r) / (predicted + alpha);
            values[i] += alpha * (predicted / (predicted + alpha)) * r;
            samples[i].y = coefficient;
            r += coefficient;
        }
        later_coefficients = r;
    });
}

}  // namespace mercer
