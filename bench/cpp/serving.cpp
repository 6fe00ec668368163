// One row at a time, as a service predicts.
#include "mercer/saved_model.hpp"

namespace {

mercer::SavedModel& served() {
    static mercer::SavedModel model;
    return model;
}

}  // namespace

extern "C" {

MERCER_API void load_model(const char* path) { served() = mercer::load(path); }

MERCER_API void predict_singly(const double* rows, mercer::Index count, double* out) {
    const mercer::SavedModel& model = served();
    const mercer::Index width = model.n_features();
    for (mercer::Index i = 0; i < count; ++i) {
        model.predict(rows + i * width, out + i);
    }
}
}
