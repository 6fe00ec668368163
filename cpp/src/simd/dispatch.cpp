#include "simd/dispatch.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace mercer::simd {
namespace {

const Table& choose_table() {
    const std::vector<const Table*> tables = supported_tables();
    const char* const variable = std::getenv("MERCER_ISA");  // NOLINT(concurrency-mt-unsafe)
    const std::string wanted = variable == nullptr ? "" : variable;
    if (wanted.empty()) {
        return *tables.back();
    }
    std::string names;
    for (const Table* table : tables) {
        if (wanted == table->name) {
            return *table;
        }
        names += (names.empty() ? "" : ", ") + std::string(table->name);
    }
    throw std::invalid_argument("MERCER_ISA is '" + wanted +
                                "', but this processor runs only: " + names);
}

}  // namespace

std::vector<const Table*> supported_tables() {
    std::vector<const Table*> tables{&baseline_table};
#if defined(MERCER_X86_TABLES)
    // These also check that the operating system saves the wide registers.
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        tables.push_back(&avx2_table);
#if defined(MERCER_EMULATE_AVX512)
        tables.push_back(&avx512_table);
#else
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
            tables.push_back(&avx512_table);
        }
#endif
    }
#endif
    return tables;
}

const Table& active_table() {
    static const Table& table = choose_table();
    return table;
}

bool has_separate_adders() {
#if defined(MERCER_X86_TABLES)
    return &active_table() != &baseline_table && __builtin_cpu_is("amd");
#else
    return false;
#endif
}

}  // namespace mercer::simd
