// The one parallel loop, with progress, cancellation and exceptions.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "mercer/execution.hpp"

namespace mercer {

struct Stage {
    const char* name;
    double flops;  // roughly; decides how many threads are worth waking

    // From the share of tasks done to the share of work, where tasks are uneven.
    double (*work_share)(double) = nullptr;
};

// The threads of one call into the library.
class Team {
  public:
    explicit Team(const Execution& execution);

    [[nodiscard]] int threads_for(double flops) const;

    // Runs body(0) to body(tasks - 1). Tasks start in order, so one may wait for any before it.
    // The first exception stops the rest, and is thrown here. No result may depend on the number
    // of threads.
    template <class Body>
    void for_each(const Stage& stage, Index tasks, Body&& body) {
        run(stage, tasks, std::ref(body));
    }

    // A long task calls this every few milliseconds. It throws if the loop is being stopped.
    void checkpoint();

    // Waits until an earlier task has raised `counter` to `value`.
    void wait_for(const std::atomic<Index>& counter, Index value);

  private:
    void run(const Stage& stage, Index tasks, const std::function<void(Index)>& body);
    void report(double task_share);

    const Execution& execution_;
    std::thread::id caller_ = std::this_thread::get_id();
    std::chrono::steady_clock::time_point last_report_;
    Stage stage_{};
    Index tasks_ = 0;
    bool awake_ = false;  // an earlier stage ran in parallel
    std::atomic<Index> finished_{0};
    std::atomic<bool> stopping_{false};
};

// The size of a team for `n_jobs`, as in Execution.
int thread_limit(int n_jobs);

}  // namespace mercer
