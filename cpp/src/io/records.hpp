// Fitted objects as the records of format 2, and back. docs/format.md lists the fields.
//
// A record shares its object's arrays. Restoring one checks that its parts fit together, and throws
// FormatError or std::invalid_argument if they do not.
#pragma once

#include <optional>

#include "io/fields.hpp"
#include "mercer/tabular.hpp"
#include "models/process.hpp"

namespace mercer {

// Throws std::invalid_argument for a kernel that holds the user's code.
Value kernel_record(const Kernel& kernel);
Kernel restore_kernel(const Field& record);

// These read the options that a record has, whatever its type, and leave the rest at their
// defaults. Missing tol is then no error: the caller reads the summary.
Value settings_record(const Settings& settings);
Settings restore_settings(const Field& record);
void read_options(const Field& record, FeatureOptions& options);
void read_options(const Field& record, RidgeOptions& options);
void read_options(const Field& record, RegressorOptions& options);
void read_options(const Field& record, ClassifierOptions& options);
void read_options(const Field& record, GaussianProcessOptions& options);

// The value shares the points' storage, and keeps `holder` alive if they do not own that.
Value points_value(const Points& points, const Value::Owner& holder);
// The points lie in the field's arrays. Their indices are checked, but not their values.
Points read_points(const Field& field);

// The plan for a record of features or of a function. Without a kernel, its values are given.
Plan restore_plan(Team& team, const std::optional<Kernel>& kernel, const Field& record);

// Under a called-back plan the records have no points, which only the caller can hold. A function's
// record has their numbers instead, and restoring Nystrom's features takes them as `centers`.
Value features_record(Team& team, const FeatureMap& features);
FeatureMap restore_features(Team& team, const Plan& plan, const Field& record,
                            const Points* centers = nullptr);

Value function_record(Team& team, const Model& model);
Model restore_function(Team& team, const Plan& plan, const Field& record);

// What a process has beyond its mean, which is a function.
Value process_record(const GaussianProcess& process);
GaussianProcess restore_process(Team& team, const Model& mean, const Field& mean_record,
                                const Field& record);

Calibration restore_calibration(const Field& field);

Value tabular_record(Team& team, const TabularModel& model);
TabularModel restore_tabular(Team& team, const Field& record);

}  // namespace mercer
