// A model file as a tree of plain values. docs/format.md defines it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/detail/export.hpp"
#include "mercer/execution.hpp"

namespace mercer::detail {

// Its views point into its Document.
struct Value {
    // As the file spells them.
    enum class Tag : char {
        none = 'N',
        yes = 'T',
        no = 'F',
        integer = 'I',
        real = 'D',
        text = 'S',
        list = 'L',
        record = 'R',
        array = 'A',
    };

    Tag tag = Tag::none;
    bool column_major = false;
    std::int64_t integer = 0;
    double real = 0;
    std::string_view name;     // of this field in its record
    std::string_view text;     // or the type of a record, or of an array's entries
    std::string_view bytes;    // of an array, aligned to 8; their count is not checked yet
    std::vector<Value> items;  // of a list, the fields of a record, or an array's sizes
};

struct Document {
    std::shared_ptr<const void> memory;
    Value root;
};

// These throw FormatError, and the first std::system_error.
MERCER_API Document read_document(const std::string& path, const Execution& execution);
MERCER_API Document parse_document(std::string_view file, const Execution& execution);

}  // namespace mercer::detail
