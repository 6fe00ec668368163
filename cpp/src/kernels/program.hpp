// A kernel expression compiled for the fused tile, for data of a given width.
#pragma once

#include <vector>

#include "kernels/embedding.hpp"
#include "kernels/expression.hpp"
#include "linalg/panels.hpp"

namespace mercer {

using detail::KernelNode;

template <class T>
class Program {
  public:
    // Throws std::invalid_argument if the kernel does not suit `features` columns.
    Program(const KernelNode& kernel, Index features);

    // Moving keeps the steps' pointers into weights_ valid; copying would not.
    Program(Program&&) noexcept = default;
    Program& operator=(Program&&) noexcept = default;
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program() = default;

    [[nodiscard]] Index features() const { return features_; }
    [[nodiscard]] Index width() const { return width_; }  // of a packed point
    [[nodiscard]] double flops_per_pair() const { return flops_per_pair_; }

    // Throws std::invalid_argument unless the kernel is defined on these points.
    void check(const ConstView& points, const char* name) const;

    // Writes width() features for each point, into zeros.
    void embed(const ConstView& points, Panels<T> out) const;

    [[nodiscard]] simd::KernelBlock<T> block(Panels<const T> x, Index rows, Panels<const T> z,
                                             Index cols) const {
        return {steps_.data(), static_cast<Index>(steps_.size()), x, rows, z, cols};
    }

  private:
    void emit(const KernelNode& node);
    void emit_term(const KernelNode& node);
    void use_embedding(simd::Step<T>& step, Embedding embedding);
    void use_length_scales(simd::Step<T>& step, const KernelNode& node, double factor);

    Index features_;
    Index width_ = 0;
    double flops_per_pair_ = 0;
    std::vector<simd::Step<T>> steps_;
    std::vector<Embedding> embeddings_;  // side by side; terms share equal ones
    std::vector<std::vector<T>> weights_;
    std::vector<Index> nonnegative_columns_;
};

// For a block that the tile reports as not finite.
[[noreturn]] void throw_kernel_overflow();

}  // namespace mercer
