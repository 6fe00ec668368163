// The one parallel loop, with progress, cancellation and exceptions.
//
// A team's loops do not nest. Elsewhere, "Within one task" marks a function that starts no loop of
// its own, and so may be called from a loop's body.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "mercer/execution.hpp"
#include "runtime/memory.hpp"
#include "runtime/processors.hpp"

namespace mercer {

struct Stage {
    const char* name;  // may be empty inside a Span
    double flops;      // an estimate, which decides how many threads are worth waking

    // Maps the fraction of tasks done to the fraction of work done, where tasks are uneven.
    double (*work_share)(double) = nullptr;
    // Limits the threads, where tasks need too much memory for every thread to run one.
    Index most_threads = std::numeric_limits<Index>::max();

    // Tasks that call the user's code must be serial, since it may not run inside an OpenMP region.
    [[nodiscard]] Stage serial_if(bool serial) const {
        return {name, serial ? 0 : flops, work_share, most_threads};
    }
};

// The threads and the memory budget of one call into the library.
class Team {
  public:
    explicit Team(const Execution& execution) : Team(execution, Budget(execution)) {}
    // Makes a team for part of a larger call, whose reservations stay in force.
    Team(const Execution& execution, const Budget& budget)
        : execution_(execution), budget_(budget) {}

    [[nodiscard]] Budget& budget() { return budget_; }

    [[nodiscard]] int threads_for(double flops) const;

    // Runs body(0) to body(tasks - 1). Tasks start in order, so one may wait for any before it.
    // The first exception stops the rest, and is thrown here; the team can then be used again.
    // No result may depend on the number of threads.
    template <class Body>
    void for_each(const Stage& stage, Index tasks, Body&& body) {
        run(stage, tasks, std::ref(body));
    }

    // For work that is bound by memory: runs body(first, count) on ranges of items, each of
    // `entries` numbers. Where the ranges end depends on the number of threads.
    template <class Body>
    void for_each_range(Index items, Index entries, Body&& body) {
        run_ranges(items, entries, std::ref(body));
    }

    // Runs merge(task, compute(task)) for each task. The merges run one at a time, in task order,
    // so a sum rounds alike on any number of threads.
    template <class Compute, class Merge>
    void reduce(const Stage& stage, Index tasks, Compute compute, Merge merge) {
        using Part = decltype(compute(tasks));
        std::atomic<Index> merged{0};
        // A part that is early waits here, so that a fast thread need not keep a slow one's pace.
        // It costs memory that no forecast covers, so none may wait under a given max_memory.
        std::map<Index, Part> early;
        std::mutex mutex;
        const Index most_early = budget_.was_given() ? 0 : threads_for(stage.flops);
        for_each(stage, tasks, [&](Index task) {
            Part part = compute(task);
            wait_for(merged, task - most_early);
            std::unique_lock lock(mutex);
            if (merged.load(std::memory_order_relaxed) != task) {
                early.emplace(task, std::move(part));
                return;
            }
            const auto merge_next = [&](const Part& next) {
                lock.unlock();
                merge(task, next);
                lock.lock();
                merged.store(++task, std::memory_order_release);
            };
            merge_next(part);
            while (const auto waiting = early.extract(task)) {
                merge_next(waiting.mapped());
            }
        });
    }

    // While a Span lives, progress is reported as one stage, made of the loops that run inside it.
    // A Span inside another has no effect.
    class Span {
      public:
        Span(Team& team, const char* name);
        Span(const Span&) = delete;
        Span& operator=(const Span&) = delete;
        ~Span();

        // Maps the progress of each later loop to this interval of the Span's progress.
        void cover(double from, double to);

        // Sets an iterative solver's progress to log(error) / log(tol), the fraction of digits
        // gained.
        void approach(double error, double tol);

        // Reports the Span as complete, for work in which no loop knew that it was the last.
        void finish();

      private:
        friend Team;
        Team& team_;
        const char* name_;
        double from_ = 0;
        double to_ = 0;
        double reported_ = 0;  // the greatest fraction reported, so that progress never falls
    };

    [[nodiscard]] const Execution& execution() const { return execution_; }

    // The settings for a team of one thread, whose loops run inside a task of this team's. It stops
    // when this team does.
    [[nodiscard]] Execution within_task() {
        return {1, execution_.max_memory, [this](const Progress&) {
                    checkpoint();
                    return true;
                }};
    }

    // The time since the team was made.
    [[nodiscard]] double seconds() const {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

    // Long work calls this every few milliseconds, inside a task or between loops. It throws if the
    // call is cancelled, or if another task of the loop has failed.
    void checkpoint();

    // Waits until an earlier task has raised `counter` to `value`.
    void wait_for(const std::atomic<Index>& counter, Index value);

    // Locks a mutex that another call may hold for a long time. The wait can be cancelled.
    [[nodiscard]] std::unique_lock<std::mutex> lock(std::mutex& mutex);

  private:
    void run(const Stage& stage, Index tasks, const std::function<void(Index)>& body);
    void run_ranges(Index items, Index entries, const std::function<void(Index, Index)>& body);
    void wait_for_workers();
    void begin_stage(const char* name);
    void report_tasks(double share_of_tasks);
    void report_span(double fraction);
    void report(const Progress& progress);

    const Execution& execution_;
    Budget budget_;
    std::thread::id caller_ = std::this_thread::get_id();
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::chrono::steady_clock::time_point last_report_time_ = start_;
    Progress last_report_{nullptr, 1};
    std::exception_ptr cancellation_;  // what stopped the call from the progress callback
    Stage stage_{};
    Span* span_ = nullptr;
    Index tasks_ = 0;     // 0 between loops
    double flops_ = 0;    // the total of the stages so far
    bool awake_ = false;  // an earlier stage ran in parallel, or many small ones have run
    std::atomic<Index> finished_{0};
    std::atomic<bool> stopping_{false};
};

// Lets tests exercise concurrency on machines with few processors. While it lives, every loop that
// may use threads takes `count` of them however small it is, unless n_jobs is 1 or it has fewer
// tasks. Each thread is given a task before any starts.
struct ForcedThreads {
    // It is called after each such loop, with the stage and the number of threads that were given a
    // task.
    using Observer = std::function<void(const char* stage, int threads)>;

    ForcedThreads(int threads, Observer observer);
    ForcedThreads(const ForcedThreads&) = delete;
    ForcedThreads& operator=(const ForcedThreads&) = delete;
    ~ForcedThreads();

    int count;
    Observer observe;
};

}  // namespace mercer
