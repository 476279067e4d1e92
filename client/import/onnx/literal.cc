#include "client/import/onnx/literal.h"

#include "client/import/program.h"

#include <cstring>
#include <onnx/onnx_pb.h>

namespace importer
{
namespace
{

template <typename List> Dims to_shape(const List &dims)
{
    if (static_cast<size_t>(dims.size()) > most_axes)
        throw Refusal("a tensor has more than " + std::to_string(most_axes) + " axes");
    return {dims.begin(), dims.end()};
}

template <typename Held, typename List> Numbers to_numbers(const List &list)
{
    Numbers numbers;
    for (const auto number : list)
        numbers.emplace_back(static_cast<Held>(number));
    return numbers;
}

// Raw data is little-endian on every machine.
template <typename Element, typename Bits> Numbers decode(const std::string &raw)
{
    std::vector<Element> elements(raw.size() / sizeof(Element));
    for (size_t i = 0; i < elements.size(); i++) {
        Bits bits = 0;
        for (size_t byte = sizeof bits; byte-- > 0;)
            bits = bits << 8 | static_cast<uint8_t>(raw[i * sizeof bits + byte]);
        memcpy(&elements[i], &bits, sizeof bits);
    }
    return to_numbers<std::conditional_t<std::is_integral_v<Element>, int64_t, double>>(elements);
}

Numbers read_contents(const onnx::TensorProto &tensor)
{
    const std::string &raw = tensor.raw_data();
    const bool is_raw = !raw.empty();
    switch (tensor.data_type()) {
    case element::int64:
        return is_raw ? decode<int64_t, uint64_t>(raw) : to_numbers<int64_t>(tensor.int64_data());
    case element::int32:
        return is_raw ? decode<int32_t, uint32_t>(raw) : to_numbers<int64_t>(tensor.int32_data());
    case element::boolean:
    case element::uint8:
        return is_raw ? decode<uint8_t, uint8_t>(raw) : to_numbers<int64_t>(tensor.int32_data());
    case onnx::TensorProto::INT8:
        return is_raw ? decode<int8_t, uint8_t>(raw) : to_numbers<int64_t>(tensor.int32_data());
    case element::float32:
        return is_raw ? decode<float, uint32_t>(raw) : to_numbers<double>(tensor.float_data());
    case element::float64:
        return is_raw ? decode<double, uint64_t>(raw) : to_numbers<double>(tensor.double_data());
    default:
        return {};
    }
}

template <typename Held, typename List> Value list_value(int type, const List &list)
{
    Value value = {type, Dims{list.size()}};
    if (list.size() <= most_folded_elements)
        value.contents = to_numbers<Held>(list);
    return value;
}

Value read_literal(const onnx::AttributeProto &source)
{
    switch (source.type()) {
    case onnx::AttributeProto::TENSOR:
        return read_value(source.t());
    case onnx::AttributeProto::SPARSE_TENSOR:
        return read_value(source.sparse_tensor());
    case onnx::AttributeProto::INT:
        return {element::int64, Dims{}, Numbers{int64_t{source.i()}}};
    case onnx::AttributeProto::FLOAT:
        return {element::float32, Dims{}, Numbers{double{source.f()}}};
    case onnx::AttributeProto::STRING:
        return {element::string, Dims{}};
    case onnx::AttributeProto::INTS:
        return list_value<int64_t>(element::int64, source.ints());
    case onnx::AttributeProto::FLOATS:
        return list_value<double>(element::float32, source.floats());
    case onnx::AttributeProto::STRINGS:
        return {element::string, Dims{source.strings_size()}};
    default:
        return {};
    }
}

} // namespace

Value read_value(const onnx::TensorProto &tensor)
{
    const Dims shape = to_shape(tensor.dims());
    Value value = {tensor.data_type(), shape};
    if (is_small(shape)) {
        // They fall short if they are in another file, or of a type that is not folded.
        Numbers contents = read_contents(tensor);
        if (static_cast<int64_t>(contents.size()) == count_elements(shape))
            value.contents = std::move(contents);
    }
    return value;
}

Value read_value(const onnx::SparseTensorProto &tensor)
{
    return {tensor.values().data_type(), to_shape(tensor.dims())};
}

Value read_value(const onnx::TypeProto &type)
{
    if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET)
        return {};
    if (!type.has_tensor_type())
        return {element::container};
    Value value = {type.tensor_type().elem_type()};
    if (type.tensor_type().has_shape()) {
        Dims dims;
        for (const auto &dim : type.tensor_type().shape().dim())
            dims.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value()
                                                                       : unknown_dim);
        value.shape = to_shape(dims);
    }
    return value;
}

Attribute read_attribute(const onnx::AttributeProto &source)
{
    Attribute attribute;
    attribute.whole = source.i();
    attribute.wholes.assign(source.ints().begin(), source.ints().end());
    attribute.text = source.s();
    attribute.literal = read_literal(source);
    attribute.source = &source;
    return attribute;
}

} // namespace importer
