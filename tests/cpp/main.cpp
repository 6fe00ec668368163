#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>
#include <stdexcept>

#include "mercer/config.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    try {
        std::cout << "instruction set: " << mercer::config().isa << '\n';
    } catch (const std::invalid_argument& error) {
        std::cout << error.what() << '\n';
        return 77;  // CTest reports the test as skipped
    }
    return doctest::Context(argc, argv).run();
}
