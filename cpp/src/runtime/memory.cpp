#include "runtime/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iomanip>
#include <limits>
#include <optional>

#include "mercer/errors.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

// The number after the word `key`, or at the start of the file if there is no key.
std::optional<double> read_number(const std::string& path, const std::string& key = "") {
    std::ifstream file(path);
    file.imbue(std::locale::classic());
    for (std::string word; !key.empty() && file >> word && word != key;) {
    }
    double value = 0;
    return file >> value ? std::optional(value) : std::nullopt;
}

struct Hierarchy {
    const char* marker;  // in its line of /proc/self/cgroup
    const char* mount;
    const char* limit;
    const char* usage;
    std::array<const char*, 2> cache;  // counted as used, but given back on demand
};

constexpr std::array<Hierarchy, 2> hierarchies{{
    {"::", "/sys/fs/cgroup", "/memory.max", "/memory.current", {"inactive_file", "active_file"}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "/memory.limit_in_bytes",
     "/memory.usage_in_bytes",
     {"total_inactive_file", "total_active_file"}},
}};

// A limit anywhere from the group up to the root binds.
double room_in_group(const std::string& root, const Hierarchy& hierarchy, std::string group) {
    double room = std::numeric_limits<double>::infinity();
    while (true) {
        const std::string folder = text(root, hierarchy.mount, group);
        if (const auto limit = read_number(folder + hierarchy.limit)) {
            double used = read_number(folder + hierarchy.usage).value_or(0);
            for (const char* key : hierarchy.cache) {
                used -= read_number(folder + "/memory.stat", key).value_or(0);
            }
            room = std::min(room, std::max(*limit - used, 0.0));
        }
        const std::size_t slash = group.rfind('/');
        if (slash == std::string::npos) {
            return room;
        }
        group.erase(slash);
    }
}

std::string size_text(double bytes) {
    constexpr std::array<const char*, 6> units{"bytes", "kB", "MB", "GB", "TB", "PB"};
    std::size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) {
        bytes /= 1000;
    }
    return text(std::setprecision(3), bytes, " ", units[unit]);
}

}  // namespace

double available_memory(const std::string& root) {
    const auto kibibytes = read_number(root + "/proc/meminfo", "MemAvailable:");
    double available =
        kibibytes ? *kibibytes * 1024 : times(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE));
    std::ifstream groups(root + "/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        for (const Hierarchy& hierarchy : hierarchies) {
            const std::string marker = hierarchy.marker;
            if (const std::size_t at = line.find(marker); at != std::string::npos) {
                available = std::min(
                    available, room_in_group(root, hierarchy, line.substr(at + marker.size())));
            }
        }
    }
    return available;
}

double affordable(double wanted, const Execution& execution) {
    if (execution.max_memory != 0) {
        return std::min(wanted, static_cast<double>(execution.max_memory));
    }
    // Asking the system takes longer than a small call does.
    return wanted < 64e6 ? wanted : std::min(wanted, 0.9 * available_memory());
}

void detail::check_memory(double bytes, const char* task, const char* way_out,
                          const Execution& execution) {
    const bool given = execution.max_memory != 0;
    const double budget = affordable(bytes, execution);
    if (bytes > budget) {
        throw MemoryError(
            text(task, " needs ", size_text(bytes), " of memory, but ",
                 given ? "max_memory is " : "the budget (90% of what is available) is ",
                 size_text(budget), ". ", way_out,
                 given ? ", or raise max_memory." : ", or free some memory."));
    }
}

void detail::check_result_size(Index rows, Index cols, Precision precision,
                               const Execution& execution) {
    check_memory(
        times(rows, cols, precision == Precision::float32 ? 4 : 8), "The result",
        "Pass fewer rows at a time (matvec multiplies by a Gram matrix without storing it)",
        execution);
}

}  // namespace mercer
