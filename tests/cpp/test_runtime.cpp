#include <algorithm>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "mercer/mercer.hpp"
#include "runtime/random.hpp"
#include "runtime/threads.hpp"
#include "support.hpp"

namespace test {
namespace {

using namespace mercer;

TEST_CASE("progress comes on the calling thread, and covers each stage") {
    const MatrixXd x = random_matrix(800, 3, 1);
    const auto caller = std::this_thread::get_id();
    std::vector<std::string> finished;
    RidgeOptions options;
    options.execution.progress = [&](const Progress& progress) {
        CHECK(std::this_thread::get_id() == caller);
        CHECK((progress.fraction >= 0 && progress.fraction <= 1));
        if (progress.fraction == 1) {
            finished.emplace_back(progress.stage);
        }
        return true;
    };
    (void)fit_ridge(rbf(), x, x.col(0), options);
    REQUIRE(finished.size() >= 2);
    CHECK(finished[0] == "kernel matrix");
    CHECK(finished[1] == "factoring");
    CHECK(finished.back() == "solving");
}

TEST_CASE("the callback cancels, or throws its own exception") {
    const MatrixXd x = random_matrix(300, 3, 1);
    RidgeOptions options;
    options.execution.progress = [](const Progress& p) {
        return std::string(p.stage) != "solving";
    };
    CHECK_THROWS_AS((void)fit_ridge(rbf(), x, x.col(0), options), Cancelled);
    options.execution.progress = [](const Progress&) -> bool { throw std::domain_error("mine"); };
    CHECK_THROWS_AS((void)fit_ridge(rbf(), x, x.col(0), options), std::domain_error);
}

TEST_CASE("a failing task releases the tasks that wait for it") {
    const Execution execution;
    Team team(execution);
    const std::atomic<Index> never{0};
    const auto body = [&](Index task) {
        if (task == 0) {
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
            throw std::domain_error("first");
        }
        team.wait_for(never, 1);
    };
    CHECK_THROWS_WITH(team.for_each({"", 1e12}, 8, body), "first");
}

TEST_CASE("parts are merged in order, however uneven the tasks") {
    const ForcedThreads forced(4, [](const char*, int) {});
    for (const Execution& execution : {Execution{}, Execution{-1, 1'000'000, {}}}) {
        Indices merged;
        Team(execution).reduce(
            {"", 1e12}, 200,
            [](Index task) {
                std::this_thread::sleep_for(std::chrono::microseconds(task % 7 == 0 ? 500 : 0));
                return Indices{task};
            },
            [&](Index, const Indices& part) { merged.push_back(part.front()); });
        CHECK(merged == first_indices(200));
    }
}

TEST_CASE("n_jobs bounds the threads, and small calls use one") {
    const Execution one{1, 0, {}};
    const Execution many{1'000'000, 0, {}};
    CHECK(Team(one).threads_for(1e12) == 1);
    CHECK(Team(many).threads_for(1e5) == 1);
    CHECK(Team(many).threads_for(1e15) == thread_limit(-1));
    CHECK(thread_limit(-1'000'000) == 1);
}

TEST_CASE("ranges cover each item once") {
    const Execution execution;
    for (const Index items : {0, 1, 7, 1000}) {
        for (const Index entries : {0, 1, 999, 1'000'000}) {
            std::vector<int> visits(static_cast<std::size_t>(items));
            Team(execution).for_each_range(items, entries, [&](Index first, Index count) {
                std::for_each_n(visits.begin() + first, count, [](int& each) { ++each; });
            });
            CHECK(std::count(visits.begin(), visits.end(), 1) == items);
        }
    }
}

TEST_CASE("normal numbers are the same in a batch as singly") {
    Random singly(3, 1);
    Random together(3, 1);
    std::vector<double> batch(1003);
    together.normals(count_of(batch), batch.data());
    CHECK(std::all_of(batch.begin(), batch.end(), [&](double x) { return x == singly.normal(); }));
    CHECK(together.bits() == singly.bits());
}

TEST_CASE("a fit over the budget is refused with its size") {
    const VectorXd x = VectorXd::Zero(5'000'000);
    RidgeOptions options;
    options.solver = Solver::cholesky;
    CHECK_THROWS_WITH_AS((void)fit_ridge(rbf(), x, x, options), doctest::Contains("needs 100 TB"),
                         MemoryError);
    options.execution.max_memory = 1'000'000;
    CHECK_THROWS_WITH_AS((void)fit_ridge(rbf(), x.head(1000), x.head(1000), options),
                         doctest::Contains("max_memory is 1 MB"), MemoryError);
}

}  // namespace
}  // namespace test
