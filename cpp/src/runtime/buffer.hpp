// Uninitialised, cache-aligned memory, on huge pages when it is large.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <type_traits>

#include "mercer/detail/view.hpp"

namespace mercer {

// Release with std::free. Throws std::bad_alloc.
void* allocate_aligned(std::size_t bytes);

// Asks for huge pages under memory that is about to be filled: with small pages, the faults cost
// more than computing a Gram matrix does.
void advise_huge_pages(void* data, std::size_t bytes);

template <class T>
class Buffer {
    static_assert(std::is_trivial_v<T>);

  public:
    Buffer() = default;
    explicit Buffer(Index count)
        : data_(static_cast<T*>(allocate_aligned(static_cast<std::size_t>(count) * sizeof(T)))) {}

    [[nodiscard]] T* data() const { return data_.get(); }
    T& operator[](Index i) const { return data_.get()[i]; }

  private:
    struct Free {
        void operator()(T* data) const { std::free(data); }
    };
    std::unique_ptr<T, Free> data_;
};

}  // namespace mercer
