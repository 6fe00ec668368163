#include "runtime/threads.hpp"

#include <algorithm>
#include <cmath>
#include <exception>

#include "mercer/errors.hpp"
#include "runtime/views.hpp"

#if defined(_OPENMP)
#include <omp.h>
#include <pthread.h>
#endif

namespace mercer {
namespace {

// A few tens of microseconds: with less, even a thread that is awake costs more than it saves.
constexpr double least_flops_per_thread = 1.5e6;

// About two milliseconds. Woken threads spin afterwards, and if another library's pool (NumPy's)
// wants their cores, the two lose a few milliseconds to each other.
constexpr double least_flops_to_wake = 1e8;

constexpr std::chrono::milliseconds report_interval{50};

// Unwinds a task after another has failed.
struct Stopped : std::exception {};

#if defined(_OPENMP) && !defined(KMP_VERSION_MAJOR)
// libgomp's pool does not survive a fork: the child would wait for threads that it does not have.
// Released beforehand, it is rebuilt on demand on both sides. LLVM's runtime sees to this itself.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif

}  // namespace

int thread_limit([[maybe_unused]] int n_jobs) {
#if defined(_OPENMP)
    if (n_jobs == 0) {
        return omp_get_max_threads();
    }
    const int processors = omp_get_num_procs();
    return std::clamp(n_jobs > 0 ? n_jobs : processors + 1 + n_jobs, 1, processors);
#else
    return 1;
#endif
}

Team::Team(const Execution& execution) : execution_(execution) {}

int Team::threads_for(double flops) const {
    const double worthwhile = flops / least_flops_per_thread;
    if (worthwhile < 2 || (!awake_ && flops < least_flops_to_wake)) {
        return 1;
    }
    return static_cast<int>(std::min<double>(worthwhile, thread_limit(execution_.n_jobs)));
}

void Team::run(const Stage& stage, Index tasks, const std::function<void(Index)>& body) {
    stage_ = stage;
    tasks_ = tasks;
    finished_ = 0;
    stopping_ = false;
    report(0);
    flops_ += stage.flops;
    awake_ = awake_ || flops_ > 2 * least_flops_to_wake;

    std::atomic<Index> next{0};
    std::exception_ptr failure;
    const auto work = [&]() noexcept {
        try {
            for (Index task = next++; task < tasks; task = next++) {
                checkpoint();
                body(task);
                ++finished_;
            }
        } catch (...) {
            // Stopped is only thrown once the flag is up, so it is never the one kept.
            if (!stopping_.exchange(true)) {
                failure = std::current_exception();
            }
        }
    };
    const auto threads = static_cast<int>(std::min<Index>(threads_for(stage.flops), tasks));
    if (threads > 1) {
        awake_ = true;
#if defined(_OPENMP)
#pragma omp parallel num_threads(threads)
#endif
        work();
    } else {
        work();
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
    report(1);
}

void Team::run_ranges(Index items, Index entries, const std::function<void(Index, Index)>& body) {
    constexpr double flops_per_entry = 150;
    constexpr Index entries_per_huge_page = Index{1} << 18;
    const Stage stage{"copying", times(items, entries, flops_per_entry)};
    const Index threads = threads_for(stage.flops);
    const Index step = std::min(ceil_div(entries_per_huge_page, std::max<Index>(entries, 1)),
                                threads == 1 ? items : ceil_div(items, 4 * threads));
    if (step < items) {
        for_each(stage, ceil_div(items, step),
                 [&](Index task) { body(task * step, std::min(step, items - task * step)); });
    } else if (items > 0) {
        body(0, items);  // too short to report
    }
}

void Team::checkpoint() {
    if (stopping_.load(std::memory_order_relaxed)) {
        throw Stopped();
    }
    if (execution_.progress && std::this_thread::get_id() == caller_ &&
        std::chrono::steady_clock::now() - last_report_ >= report_interval) {
        report(static_cast<double>(finished_) / static_cast<double>(tasks_));
    }
}

void Team::wait_for(const std::atomic<Index>& counter, Index value) {
    checkpoint();
    while (counter.load(std::memory_order_acquire) < value) {
        std::this_thread::yield();  // the task we wait for may need this core
        checkpoint();
    }
}

Team::Span::Span(Team& team, const char* name) : team_(team), name_(name) {
    if (team_.span_ == nullptr) {
        team_.span_ = this;
    }
}

Team::Span::~Span() {
    if (team_.span_ == this) {
        team_.span_ = nullptr;
    }
}

void Team::Span::cover(double from, double to) {
    from_ = std::clamp(from, 0.0, 1.0);
    to_ = std::clamp(to, from_, 1.0);
}

void Team::Span::approach(double error, double tol) {
    if (error < 1 && error > 0) {
        const double done = std::max(to_, std::log(error) / std::log(std::min(tol, 0.5)));
        cover(done, done);
    }
}

void Team::Span::finish() {
    cover(1, 1);
    team_.report(1);
}

void Team::report(double task_share) {
    if (!execution_.progress) {
        return;
    }
    const double share = stage_.work_share == nullptr ? task_share : stage_.work_share(task_share);
    const Progress progress =
        span_ == nullptr
            ? Progress{stage_.name, share}
            : Progress{span_->name_, span_->from_ + share * (span_->to_ - span_->from_)};
    if (!execution_.progress(progress)) {
        throw Cancelled("cancelled by the progress callback");
    }
    last_report_ = std::chrono::steady_clock::now();
}

}  // namespace mercer
