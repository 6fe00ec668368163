#include "runtime/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace mercer {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20U;

}  // namespace

void* allocate_aligned(std::size_t bytes) {
    const std::size_t alignment = bytes >= 2 * huge_page ? huge_page : cache_line;
    void* data = nullptr;
    if (posix_memalign(&data, alignment, std::max(bytes, cache_line)) != 0) {
        throw std::bad_alloc();
    }
    advise_huge_pages(data, bytes);
    return data;
}

void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE)
    if (bytes >= 2 * huge_page && std::align(huge_page, huge_page, data, bytes) != nullptr) {
        madvise(data, bytes - bytes % huge_page, MADV_HUGEPAGE);  // only a hint: it may fail
    }
#endif
}

}  // namespace mercer
