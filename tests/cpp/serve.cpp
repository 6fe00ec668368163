// mercer_serve MODEL METHOD f8|f4 [sparse] < rows > results
//
// Answers as a service would, in raw row-major numbers or in lines of text. Where a method also
// takes one row, it fails unless that gives the same bits and allocates nothing. With `sparse`,
// the model gets the rows as a sparse matrix.
//
// mercer_serve MODEL cells < lines > results
//
// Each line is a raw row for a tabular model. Its cells lie between tabs, and text starts with a
// quote.
#include <Eigen/SparseCore>
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <new>
#include <sstream>
#include <stdexcept>

#include "mercer/saved_model.hpp"

namespace {

std::atomic<long> allocations{0};

}  // namespace

// The linker sends the library's calls here.
extern "C" {
void* __real_malloc(std::size_t);
void* __real_calloc(std::size_t, std::size_t);
void* __real_realloc(void*, std::size_t);
int __real_posix_memalign(void**, std::size_t, std::size_t);

void* __wrap_malloc(std::size_t size) { return ++allocations, __real_malloc(size); }
void* __wrap_calloc(std::size_t count, std::size_t size) {
    return ++allocations, __real_calloc(count, size);
}
void* __wrap_realloc(void* old, std::size_t size) {
    return ++allocations, __real_realloc(old, size);
}
int __wrap_posix_memalign(void** out, std::size_t alignment, std::size_t size) {
    return ++allocations, __real_posix_memalign(out, alignment, size);
}
}

void* operator new(std::size_t size) {
    void* const memory = __wrap_malloc(size + 1);
    return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace {

using mercer::Index;
using mercer::SavedModel;
template <class T>
using Rows = SavedModel::Result<T>;

void check(bool condition, const char* fault) {
    if (!condition) {
        throw std::runtime_error(fault);
    }
}

template <class Matrix>
void print(const Matrix& values) {
    std::cout.write(reinterpret_cast<const char*>(values.data()),
                    values.size() * Index{sizeof(*values.data())});
}

template <class T, class Method>
void serve(const Eigen::SparseMatrix<T>& x, Method method) {
    print(method(x));
}

template <class T, class Method>
void serve(const Rows<T>& x, Method method) {
    const long before_batch = allocations;
    const Rows<T> batch = method(x);
    check(allocations > before_batch, "allocations are not being counted");
    if constexpr (std::is_same_v<T, double>) {
        Rows<T> singly(batch.rows(), batch.cols());
        const long before = allocations;
        for (Index i = 0; i < x.rows(); ++i) {
            method(&x(i, 0), &singly(i, 0));
        }
        check(allocations == before, "one row allocated");
        check(singly == batch, "one row differs from the batch");
    }
    print(batch);
}

template <class X>
void answer(const SavedModel& model, const std::string& method, const X& x) {
    if (method == "predict") {
        serve(x, [&](const auto&... a) { return model.predict(a...); });
    } else if (method == "decision_function") {
        serve(x, [&](const auto&... a) { return model.decision_function(a...); });
    } else if (method == "predict_proba") {
        serve(x, [&](const auto&... a) { return model.predict_proba(a...); });
    } else if (method == "transform") {
        serve(x, [&](const auto&... a) { return model.transform(a...); });
    } else if (method == "variance") {
        print(model.variance(x));
    } else if (method == "predict_gradient") {
        print(model.predict_gradient(x));
    } else if (method == "variance_gradient") {
        print(model.variance_gradient(x));
    } else if (method == "covariance") {
        print(model.covariance(x));
    } else {
        const auto lines =
            method == "feature_names" ? model.feature_names() : model.predict_labels(x);
        for (const std::string& line : lines) {
            std::cout << line << '\n';
        }
    }
}

template <class T>
void answer_input(const SavedModel& model, const std::string& method, bool sparse) {
    const std::string input(std::istreambuf_iterator<char>(std::cin), {});
    Rows<T> x(static_cast<Index>(input.size() / sizeof(T)) / model.n_features(),
              model.n_features());
    input.copy(reinterpret_cast<char*>(x.data()), static_cast<std::size_t>(x.size()) * sizeof(T));
    if (sparse) {
        answer(model, method, Eigen::SparseMatrix<T>(x.sparseView()));
    } else {
        answer(model, method, x);
    }
}

mercer::Row row_of(const std::string& line) {
    mercer::Row row;
    std::istringstream cells(line);
    for (std::string cell; std::getline(cells, cell, '\t');) {
        if (cell.front() == '"') {
            row.emplace_back(cell.substr(1));
        } else {
            row.emplace_back(std::stod(cell));
        }
    }
    return row;
}

void answer_cells(const mercer::TabularModel& model) {
    const auto print_all = [](const std::vector<double>& values) {
        print(Eigen::Map<const Eigen::VectorXd>(values.data(), static_cast<Index>(values.size())));
    };
    for (std::string line; std::getline(std::cin, line);) {
        const mercer::Row row = row_of(line);
        if (model.labels().empty()) {
            const auto [lower, upper] = model.predict_interval(row);
            print_all({model.predict(row), lower, upper});
        } else {
            print_all(model.predict_proba(row));
        }
    }
}

}  // namespace

int main(int argc, char** argv) {
    try {
        if (argc == 3 && std::string(argv[2]) == "cells") {
            answer_cells(mercer::load(argv[1]).tabular());
            return 0;
        }
        check(argc == 4 || argc == 5, "usage: mercer_serve MODEL METHOD f8|f4 [sparse]");
        (std::string(argv[3]) == "f4"
             ? answer_input<float>
             : answer_input<double>)(mercer::load(argv[1]), argv[2], argc == 5);
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
