// Predicts from a regressor that Python saved: serve model.mercer 0.5 1 1.5
#include <exception>
#include <iostream>
#include <mercer/saved_model.hpp>
#include <string>

int main(int argc, char** argv) {
    try {
        const mercer::SavedModel model = mercer::load(argc > 1 ? argv[1] : "model.mercer");
        if (argc != 2 + model.n_features()) {
            std::cerr << "give the file, and then " << model.n_features() << " numbers\n";
            return 1;
        }
        const Eigen::VectorXd row = Eigen::VectorXd::NullaryExpr(
            model.n_features(), [&](auto j) { return std::stod(argv[2 + j]); });
        Eigen::RowVectorXd predictions(model.n_outputs());
        model.predict(row.data(), predictions.data());
        std::cout << predictions << '\n';
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
