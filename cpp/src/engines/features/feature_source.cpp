#include "engines/features/feature_source.hpp"

#include <algorithm>

#include "engines/storage_costs.hpp"

namespace mercer {
namespace {

Index stride_for(const FeatureState& features) { return feature_stride(features.width + 1); }

}  // namespace

// Memory that grows with the rows times the features must be asked for, unless the gain is large.
// Sparse rows were chosen to save memory, so for them it must always be.
FeatureSource::Form FeatureSource::form_to_store(Team& team) const {
    Budget& budget = team.budget();
    const KernelPlan& plan = *features_->plan;
    const double least_flops = budget.was_given() ? least_flops_to_store : 400;
    if (features_->flops_per_entry < least_flops || (x_.is_sparse() && !budget.was_given())) {
        return Form::computed;
    }
    const auto fits = [&](Form form) {
        return budget.allows(bytes(form) * (budget.was_given() ? 1 : 2));
    };
    if (!fits(Form::floats)) {
        return Form::computed;
    }
    if (plan.is_single()) {
        return Form::floats;
    }
    // The diagonal of a kernel that calls back may cost more than its features do.
    const Vector& own = features_->kept_diagonal;
    const double largest =
        (plan.calls_back() && own.size() > 0 ? own : plan.diagonal(team, x_)).maxCoeff();
    const double of_centers = own.size() > 0 ? own.maxCoeff() : largest;
    if (std::min(largest, of_centers) <= 1e-20 || std::max(largest, of_centers) >= 1e20) {
        return Form::computed;
    }
    if (fits(Form::split)) {
        return Form::split;
    }
    return std::get<StoreFeatures<float>>(features_->store) ? Form::floats : Form::computed;
}

double FeatureSource::bytes(Form form) const {
    return form == Form::computed
               ? 0
               : times(size(), stride_for(*features_), sizeof(float), form == Form::split ? 2 : 1);
}

FeatureSource FeatureSource::stored(Team& team, Form form) const {
    if (form == Form::computed) {
        return *this;
    }
    const Index width = features_->width;
    const Index stride = stride_for(*features_);
    const bool split = form == Form::split;
    const auto values =
        std::make_shared<const Values>(Values{form, stride, Buffer<float>(size() * stride),
                                              Buffer<std::int32_t>(split ? size() * stride : 0)});
    constexpr Index height = 192;
    team.for_each(features_->stage("features", size(), 30), ceil_div(size(), height),
                  [&](Index task) {
                      const Index top = task * height;
                      const Points rows = x_.range(top, std::min(height, size() - top));
                      float* const out = &values->floats[top * stride];
                      if (split) {
                          FeatureBlock<double> block(*features_, rows.size(), false);
                          block.compute(team, rows);
                          simd::active_table().narrow(rows.size(), width, block.read(),
                                                      row_major(out, stride),
                                                      &values->remainders[top * stride]);
                      } else {
                          std::get<StoreFeatures<float>>(features_->store)(team, rows, out, stride);
                      }
                      for (Index i = 0; i < rows.size(); ++i) {
                          out[i * stride + width] = 1;
                      }
                  });
    FeatureSource source(*features_, x_);
    source.values_ = values;
    return source;
}

FeatureSource FeatureSource::subset(const Indices& positions) const {
    FeatureSource some = *this;
    some.x_ = values_ ? x_.subset(positions) : x_.subset(positions).gathered();
    if (values_) {
        some.rows_ = std::make_shared<const Indices>(rows_ ? picked(*rows_, positions) : positions);
    }
    return some;
}

template <class T>
double FeatureSource::flops_per_entry(Form form) const {
    const bool in_float = std::is_same_v<T, float>;
    if (reads<T>(form)) {
        return in_float ? 15 : 50;
    }
    return (features_->flops_per_entry + 10) * (in_float || features_->plan->is_single() ? 0.5 : 1);
}

template <class T>
void FeatureSource::compute(Team& team, Index top, Index rows, FeatureBlock<T>& block) const {
    if (!reads<T>(form())) {
        block.compute(team, x_.range(top, rows));
        return;
    }
    team.checkpoint();
    const Index width = features_->width;
    for (Index i = 0; i < rows; ++i) {
        const Index first = (rows_ ? at(*rows_, top + i) : top + i) * values_->stride;
        if constexpr (std::is_same_v<T, float>) {
            std::copy_n(&values_->floats[first], width, block.row(i));
        } else {
            simd::active_table().widen(
                1, width, row_major<const float>(&values_->floats[first], 0),
                form() == Form::split ? &values_->remainders[first] : nullptr,
                row_major(block.row(i), 0));
        }
    }
}

Layout<const float> FeatureSource::in_place(Index top, Index rows, simd::Upcoming& next) const {
    if (!values_ || rows_) {
        return {};
    }
    const Index stride = values_->stride;
    const float* const first = &values_->floats[top * stride];
    next = upcoming(first + rows * stride, std::min(rows, size() - top - rows) * stride);
    return row_major(first, stride);
}

template double FeatureSource::flops_per_entry<float>(Form) const;
template double FeatureSource::flops_per_entry<double>(Form) const;
template void FeatureSource::compute(Team&, Index, Index, FeatureBlock<float>&) const;
template void FeatureSource::compute(Team&, Index, Index, FeatureBlock<double>&) const;

}  // namespace mercer
