// Typed access to a document's values. Whatever is not as asked for throws FormatError.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "io/value.hpp"
#include "mercer/errors.hpp"
#include "runtime/checks.hpp"

namespace mercer {

template <class... Parts>
void expect(bool condition, const Parts&... message) {
    if (!condition) {
        throw FormatError(text(message...));
    }
}

// For a name of a kernel, a solver or the like.
[[noreturn]] inline void refuse_unknown(std::string_view name) {
    throw FormatError(
        text("the file names \"", name, "\", which this mercer does not know; a newer one may"));
}

class Field {
  public:
    explicit Field(const Value& value) : value_(&value) {}

    // A field of a record. One that is missing is none.
    Field operator[](std::string_view name) const;
    [[nodiscard]] std::string_view type() const;

    [[nodiscard]] bool present() const { return value_ != nullptr && value_->tag != Tag::none; }
    [[nodiscard]] bool is_record() const { return is(Tag::record); }
    [[nodiscard]] Value value() const { return value_ == nullptr ? Value() : *value_; }

    [[nodiscard]] bool flag() const;
    [[nodiscard]] double real() const;
    [[nodiscard]] int whole() const;
    [[nodiscard]] std::uint64_t seed() const;
    [[nodiscard]] std::string_view text() const;

    // The items of a list, or of a record with a field `items`. Any other value is its own item.
    [[nodiscard]] std::vector<Field> items() const;
    [[nodiscard]] std::vector<double> reals() const;
    [[nodiscard]] std::vector<std::string> texts() const;

    // An array of floats, where it lies. One of a single dimension is a column, and so is a number.
    [[nodiscard]] ConstView matrix() const;
    // What keeps those entries alive, or null if they must be copied.
    [[nodiscard]] Value::Owner owner() const { return is(Tag::array) ? value_->owner : nullptr; }
    [[nodiscard]] Indices indices() const;
    // An array of one dimension, where it lies, and its length.
    [[nodiscard]] std::pair<const std::int32_t*, Index> int32s() const;

  private:
    using Tag = Value::Tag;

    Field(const Value* value, std::string_view name) : value_(value), name_(name) {}

    [[nodiscard]] bool is(Tag tag) const { return value_ != nullptr && value_->tag == tag; }
    void demand(bool condition, const char* kind) const;
    [[nodiscard]] ConstView entries(Precision precision) const;

    const Value* value_;
    std::string_view name_ = "the root";
};

}  // namespace mercer
