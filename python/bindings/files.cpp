#include <cerrno>
#include <string>
#include <system_error>

#include "bindings.hpp"
#include "mercer/detail/document.hpp"

namespace mercer::bindings {
namespace {

using detail::Value;

// A record is (type, fields), and an array (type, shape, order, bytes that `owner` keeps alive).
py::object plain(const Value& value, py::handle owner) {
    py::str text(value.text.data(), value.text.size());
    py::list items;
    const py::dict fields;
    for (const Value& item : value.items) {
        if (value.tag == Value::Tag::record) {
            fields[py::str(item.name.data(), item.name.size())] = plain(item, owner);
        } else {
            items.append(plain(item, owner));
        }
    }
    switch (value.tag) {
        case Value::Tag::none:
            return py::none();
        case Value::Tag::integer:
            return py::int_(value.integer);
        case Value::Tag::real:
            return py::float_(value.real);
        case Value::Tag::text:
            return std::move(text);
        case Value::Tag::list:
            return std::move(items);
        case Value::Tag::record:
            return py::make_tuple(text, fields);
        case Value::Tag::array:
            return py::make_tuple(
                text, items, value.column_major ? "F" : "C",
                py::array(py::dtype("u1"), value.bytes.size(), value.bytes.data(), owner));
        default:
            return py::bool_(value.tag == Value::Tag::yes);
    }
}

py::object read_document(const std::string& path) {
    detail::Document document;
    try {
        const WithoutGil released;
        document = detail::read_document(path, {});
    } catch (const std::system_error& error) {
        errno = error.code().value();
        PyErr_SetFromErrnoWithFilename(PyExc_OSError, path.c_str());
        throw py::error_already_set();
    }
    return plain(document.root, py::cast(detail::Document{document.memory, {}}));
}

}  // namespace

void bind_files(py::module_& module) {
    const py::class_<detail::Document> owner(module, "Document");
    module.def("read_document", read_document);
}

}  // namespace mercer::bindings
