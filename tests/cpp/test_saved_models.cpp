#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <system_error>
#include <thread>

#include "fuzzing.hpp"
#include "mercer/block_kernel.hpp"
#include "mercer/classifier.hpp"
#include "mercer/gaussian_process.hpp"
#include "support.hpp"

using namespace test;

namespace {

const std::string folder = SAVED_MODELS "/";

std::string bytes_of(const std::string& name) {
    std::ifstream file(folder + name + ".mercer", std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

// Each model's lines: a point, then what it gives there.
std::map<std::string, std::vector<std::string>> expectations() {
    std::map<std::string, std::vector<std::string>> lines;
    for (const std::string version : {"version_1/", "version_2/"}) {
        std::ifstream file(folder + version + "expected.txt");
        for (std::string name, rest; file >> name && std::getline(file, rest);) {
            lines[version + name].push_back(rest);
        }
    }
    REQUIRE(lines.size() >= 21 + 43);
    return lines;
}

}  // namespace

TEST_CASE("files of every format version still give their predictions") {
    for (const auto& entry : expectations()) {
        const std::string& name = entry.first;
        CAPTURE(name);
        const mercer::SavedModel model = mercer::load(folder + name + ".mercer");
        for (const std::string& text : entry.second) {
            std::istringstream line(text);
            const auto next = [&](Index count) {
                MatrixXd values(1, count);
                for (double& value : values.reshaped()) {
                    REQUIRE((line >> value));
                }
                return values;
            };
            const MatrixXd x = next(model.n_features());
            const MatrixXd expected = next(model.n_outputs());
            if (!model.labels().empty()) {
                std::string label;
                line >> label;
                const bool tabular = model.kind() == "TabularClassifier";
                CHECK(max_error(tabular ? model.predict_proba(x) : model.decision_function(x),
                                expected) < 1e-9);
                CHECK(model.predict_labels(x).front() == label);
                CHECK(model.predict_label(x.data()) == label);
            } else if (name.find("map_") != std::string::npos) {
                CHECK(max_error(model.transform(x), expected) < 1e-9);
            } else {
                CHECK(max_error(model.predict(x), expected) < 1e-9);
            }
            if (model.kind() == "GaussianProcess") {
                CHECK(max_error(model.variance(x), next(1)) < 1e-9);
            }
        }
    }
}

TEST_CASE("a saved model describes itself, and refuses what its class lacks") {
    const mercer::SavedModel model = mercer::load_bytes(bytes_of("version_2/pipeline"));
    CHECK(model.kind() == "KernelRidge");
    CHECK(model.feature_names() == std::vector<std::string>{"width", "höhe", "007"});
    const MatrixXd x = MatrixXd::Ones(1, 3);
    CHECK_INVALID(model.predict(MatrixXd::Ones(1, 2)), "X has 2 features");
    CHECK_INVALID(model.predict(x * NAN), "NaN");
    CHECK_INVALID(model.predict(x.topRows(0)), "empty");
    CHECK_INVALID(model.variance(x), "KernelRidge, which gives no variances");
    CHECK_INVALID(model.transform(x), "use predict");
    CHECK_INVALID(model.predict_labels(x), "no labels");
    CHECK_INVALID(model.noise(), "no noise");
    CHECK_INVALID(mercer::load_bytes(bytes_of("version_2/classifier_vote")).predict(x),
                  "use predict_labels");
    CHECK_INVALID(mercer::load_bytes(bytes_of("version_2/classifier_vote")).predict_proba(x),
                  "logistic");
    CHECK_INVALID(mercer::SavedModel().predict(x), "is empty");
    CHECK(mercer::load_bytes(bytes_of("version_2/process_exact")).noise() == 0.05);
    CHECK_THROWS_AS((void)mercer::load(folder + "missing"), std::system_error);
    CHECK_THROWS_AS((void)mercer::load(folder), std::system_error);
    CHECK_THROWS_AS((void)mercer::load_bytes(bytes_of("version_2/pipeline"), {0, 1000, {}}),
                    mercer::MemoryError);
}

TEST_CASE("a model that C++ saved loads with the same bits, unless its kernel is code") {
    const std::string path = std::filesystem::temp_directory_path() /
                             ("mercer-test-" + std::to_string(getpid()) + ".mercer");
    const MatrixXd x = random_matrix(40, 2, 1);
    const MatrixXd z = random_matrix(5, 2, 2);
    const auto process = mercer::fit_gaussian_process(2.0 * mercer::rbf(), x, x.col(0));
    mercer::save(process, path);
    CHECK(max_error(mercer::load(path).predict(z), process.predict(z)) == 0);
    CHECK(max_error(mercer::load(path).variance(z), process.variance(z)) == 0);

    const mercer::Kernel code = mercer::block_kernel(
        [](const MatrixXd& a, const MatrixXd& b) { return plain_rbf(a, b, 1.0); });
    CHECK_INVALID(mercer::save(mercer::fit_ridge(code, x, x), path), "holds no code");
    CHECK_INVALID(mercer::save(mercer::Model(), path), "not fitted");
    CHECK_THROWS_AS(mercer::save(process, path + "/below"), std::system_error);
    CHECK(mercer::load(path).kind() == "GaussianProcess");
    std::filesystem::remove(path);
}

TEST_CASE("every truncation, and every changed byte, is refused") {
    const std::string file = bytes_of("version_2/ridge_exact");
    for (std::size_t i = 0; i < file.size(); i += i < 40 ? 1 : 7) {
        CHECK_THROWS_WITH_AS((void)mercer::load_bytes(file.substr(0, i)),
                             doctest::Contains("truncated"), mercer::FormatError);
        std::string changed = file;
        changed[i] ^= 16;
        CHECK_THROWS_AS((void)mercer::load_bytes(changed), mercer::FormatError);
    }
    CHECK(mercer::crc32("123456789") == 0xCBF43926U);
}

TEST_CASE("damage behind a valid checksum is refused, or harmless") {
    std::mt19937_64 random(0);
    int loaded = 0;
    int refused = 0;
    for (const auto& entry : expectations()) {
        const std::string original = bytes_of(entry.first);
        for (int round = 0; round < 200; ++round) {
            std::string file = original;
            std::size_t place = 20 + random() % (file.size() - 40);
            if (round % 4 == 0) {
                file[place] = static_cast<char>(random());
            } else if (round % 4 == 1) {
                file.replace(place, random() % 16, original, random() % place, random() % 16);
            } else {
                // Most often the next tag of a number, and then its value.
                place = std::min(file.find_first_of("ID", place), file.size() - 16) + 1;
                const std::int64_t values[] = {
                    0, 1, 2, -1, 1000, INT32_MAX, INT64_MAX, 0x7FF0LL << 48, 0x7FEFLL << 48};
                std::memcpy(&file[place], &values[random() % std::size(values)], 8);
            }
            ++(load_and_use(sealed(file)) ? loaded : refused);
        }
    }
    CHECK(loaded > 1000);
    CHECK(refused > 1000);
}

TEST_CASE("many threads predict one row at a time, with a batch's bits") {
    const MatrixXd x = random_matrix(3, 200, 1);  // a row in each column
    const mercer::Classifier classifier = mercer::fit_classifier(
        mercer::rbf(1.0), x.transpose(), (x.row(0).array() * 2).cast<int>().transpose());
    const mercer::SavedModel saved = mercer::load_bytes(bytes_of("version_2/pipeline"));
    MatrixXd expected(5, x.cols());
    expected << classifier.predict_proba(x.transpose()).transpose(),
        classifier.predict(x.transpose()).cast<double>().transpose(),
        saved.predict(x.transpose()).transpose();

    std::vector<MatrixXd> results(4, MatrixXd(5, x.cols()));
    std::vector<std::thread> threads;
    for (MatrixXd& out : results) {
        threads.emplace_back([&] {
            for (Index i = 0; i < x.cols(); ++i) {
                classifier.predict_proba(&x(0, i), &out(0, i));
                out(3, i) = classifier.predict(&x(0, i));
                saved.predict(&x(0, i), &out(4, i));
            }
        });
    }
    for (std::size_t i = 0; i < threads.size(); ++i) {
        threads[i].join();
        CHECK(max_error(results[i], expected) == 0);
    }
}

TEST_CASE("a row that is too wide for the stack, or whose kernel keeps a model, is still right") {
    const MatrixXd wide = random_matrix(9000, 4, 2);
    const mercer::Model model =
        mercer::fit_ridge(mercer::rbf(50.0), wide.transpose(), VectorXd::Ones(4));
    double value = 0;
    model.predict(wide.data(), &value);
    CHECK(value == model.predict(wide.transpose())(0, 0));

    mercer::Model kept;
    const MatrixXd x = random_matrix(5, 1, 3);
    const auto inner = [&] { return mercer::fit_ridge(mercer::rbf(1.0), x, x); };
    const mercer::Kernel kernel = mercer::block_kernel([&](const MatrixXd& a, const MatrixXd& b) {
        kept = inner();
        return plain_rbf(a, b, 1.0);
    });
    mercer::fit_ridge(kernel, x, x).predict(x.data(), &value);
    CHECK(value == doctest::Approx(inner().predict(x)(0, 0)));
    model.predict(wide.data(), &value);  // writes over the stack
    CHECK(max_error(kept.predict(x), inner().predict(x)) == 0);
}
