// Predicts from a saved TabularRegressor: serve_table model.mercer 85 north 2024-05-17 ""
// Each entry of the row is an argument, and an empty one is a gap.
#include <exception>
#include <iostream>
#include <mercer/saved_model.hpp>
#include <sstream>
#include <string>

namespace {

mercer::Cell cell_of(const std::string& entry) {
    std::istringstream stream(entry);
    if (double number = 0; stream >> number && stream.eof()) {
        return number;
    }
    return entry.empty() ? mercer::Cell() : mercer::Cell(entry);
}

}  // namespace

int main(int argc, char** argv) {
    try {
        const mercer::TabularModel model =
            mercer::load(argc > 1 ? argv[1] : "model.mercer").tabular();
        mercer::Row row;
        for (int j = 2; j < argc; ++j) {
            row.push_back(cell_of(argv[j]));
        }
        for (const std::string& warning : model.warnings_for(row)) {
            std::cerr << warning << '\n';
        }
        const auto [lower, upper] = model.predict_interval(row, 0.9);
        std::cout << model.predict(row) << ", and 90% between " << lower << " and " << upper
                  << '\n';
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
