// What the fuzzer, and the seeded run in the tests, do with each input.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>

#include "io/checksum.hpp"
#include "mercer/errors.hpp"
#include "mercer/saved_model.hpp"

namespace test {

// With its size and checksum made right, so that damage reaches the code behind those checks.
inline std::string sealed(std::string file) {
    if (const std::uint64_t size = file.size(); size >= 24) {
        std::memcpy(&file[12], &size, 8);
        const std::uint32_t sum = mercer::crc32({file.data(), size - 4});
        std::memcpy(&file[size - 4], &sum, 4);
    }
    return file;
}

template <class Call>
void allowing_refusals(Call call) {
    try {
        call();
    } catch (const std::invalid_argument&) {
    } catch (const mercer::NumericalError&) {
    } catch (const mercer::MemoryError&) {
    } catch (const mercer::Cancelled&) {
    }
}

// Whether it loaded. Anything but the documented exceptions is a fault.
inline bool load_and_use(const std::string& file) {
    int reports = 0;
    const mercer::Execution execution{1, 4'000'000,
                                      [&](const mercer::Progress&) { return ++reports < 300; }};
    mercer::SavedModel model;
    try {
        model = mercer::load_bytes(file, execution);
    } catch (const mercer::FormatError&) {
        return false;
    } catch (const mercer::MemoryError&) {
        return false;
    } catch (const mercer::Cancelled&) {
        return false;
    }
    const Eigen::MatrixXd x = Eigen::MatrixXd::Constant(2, model.n_features(), 0.5);
    allowing_refusals([&] { (void)model.predict(x, execution); });
    allowing_refusals([&] { (void)model.predict_label(x.data()); });
    allowing_refusals([&] { (void)model.predict_proba(x, execution); });
    allowing_refusals([&] { (void)model.transform(x, execution); });
    allowing_refusals([&] { (void)model.variance(x, execution); });
    allowing_refusals([&] { (void)model.predict_gradient(x, execution); });
    return true;
}

}  // namespace test
