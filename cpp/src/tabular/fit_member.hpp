// Fitting a member once its kernel is learnt.
#pragma once

#include "tabular/learn.hpp"
#include "tabular/member.hpp"

namespace mercer {

struct FittedMember {
    EnsembleMember member;
    Matrix held_out;  // These are its values at the held-out rows, without each one's own target.
};

struct MemberData {
    const Matrix& positions;
    const TrainingRows& rows;
    const Matrix& targets;
};

// Fits an exact model to each leaf, of at most `most_rows` with its margin.
FittedMember fit_member(Team& team, const LearntKernel& learnt, const MemberData& data,
                        Index most_rows);

}  // namespace mercer
