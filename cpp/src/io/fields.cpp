#include "io/fields.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

namespace mercer {

void Field::demand(bool condition, const char* kind) const {
    expect(condition, "the file is malformed: ", name_, " is not ", kind);
}

Field Field::operator[](std::string_view name) const {
    demand(is(Tag::record), "a record");
    const std::vector<Value>& fields = value_->items;
    const auto found = std::find_if(fields.rbegin(), fields.rend(),
                                    [&](const Value& v) { return v.name == name; });
    return {found == fields.rend() ? nullptr : &*found, name};
}

std::string_view Field::type() const {
    demand(is(Tag::record), "a record");
    return value_->text;
}

bool Field::flag() const {
    demand(is(Tag::yes) || is(Tag::no) || is(Tag::integer), "true or false");
    return is(Tag::yes) || value_->integer != 0;
}

double Field::real() const {
    demand(is(Tag::real) || is(Tag::integer), "a number");
    return value_->real;
}

int Field::whole() const {
    const double number = real();
    demand(number == std::floor(number) && std::abs(number) <= std::numeric_limits<int>::max(),
           "a whole number below 2^31");
    return static_cast<int>(number);
}

std::uint64_t Field::seed() const {
    if (is(Tag::integer)) {
        return static_cast<std::uint64_t>(value_->integer);
    }
    const std::string_view digits = (*this)["text"].text();
    const char* const end = digits.data() + digits.size();
    std::uint64_t number = 0;
    const auto [stop, error] = std::from_chars(digits.begin(), end, number);
    demand(stop == end && error == std::errc(), "a whole number below 2^64");
    return number;
}

std::string_view Field::text() const {
    demand(is(Tag::text), "text");
    return value_->text;
}

std::vector<Field> Field::items() const {
    if (is(Tag::record)) {
        return (*this)["items"].items();
    }
    if (!is(Tag::list)) {
        return present() ? std::vector{*this} : std::vector<Field>();
    }
    std::vector<Field> all;
    all.reserve(value_->items.size());
    for (const Value& item : value_->items) {
        all.push_back({&item, name_});
    }
    return all;
}

std::vector<double> Field::reals() const {
    std::vector<double> all;
    for (const Field& item : items()) {
        all.push_back(item.real());
    }
    return all;
}

std::vector<std::string> Field::texts() const {
    std::vector<std::string> all;
    for (const Field& item : items()) {
        all.emplace_back(item.text());
    }
    return all;
}

ConstView Field::entries(Precision precision) const {
    const std::vector<Value>& shape = value_->items;
    demand(shape.size() == 1 || shape.size() == 2, "an array of one or two dimensions");
    const Index rows = shape.front().integer;
    const Index cols = shape.size() == 2 ? shape.back().integer : 1;
    const double bytes = times(rows, cols, precision == Precision::float32 ? 4 : 8);
    demand(bytes > 0 && bytes == as_double(value_->bytes.size()), "an array that fills its shape");
    const void* const first = &value_->bytes.front();
    return value_->column_major ? ConstView{first, precision, rows, cols, 1, rows}
                                : ConstView{first, precision, rows, cols, cols, 1};
}

ConstView Field::matrix() const {
    if (is(Tag::real) || is(Tag::integer)) {
        return one_row(&value_->real, 1);
    }
    demand(is(Tag::array) && (value_->text == "<f8" || value_->text == "<f4"),
           "an array of floats");
    return entries(value_->text == "<f4" ? Precision::float32 : Precision::float64);
}

std::pair<const std::int32_t*, Index> Field::int32s() const {
    demand(is(Tag::array) && value_->text == "<i4" && value_->items.size() == 1,
           "a vector of 32-bit whole numbers");
    const ConstView words = entries(Precision::float32);
    return {static_cast<const std::int32_t*>(words.data), words.rows};
}

Indices Field::indices() const {
    demand(is(Tag::array) && value_->text == "<i8", "an array of whole numbers");
    const ConstView words = entries(Precision::float64);
    const auto* const first = static_cast<const std::int64_t*>(words.data);
    return {first, first + words.rows * words.cols};
}

}  // namespace mercer
