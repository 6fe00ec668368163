// Preloaded into a process, this adds up the time that it spends in GCC's parallel regions.
#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <cstdint>

#include "mercer/detail/export.hpp"

namespace {

std::atomic<std::int64_t> nanoseconds{0};

}  // namespace

extern "C" {

// NOLINTNEXTLINE(readability-identifier-naming)
MERCER_API void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags) {
    static const auto real = reinterpret_cast<decltype(&GOMP_parallel)>(
        dlsym(dlopen("libgomp.so.1", RTLD_NOW), "GOMP_parallel"));
    const auto start = std::chrono::steady_clock::now();
    real(body, data, threads, flags);
    nanoseconds += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

MERCER_API double seconds_in_regions() { return 1e-9 * static_cast<double>(nanoseconds); }
}
