// Runs libonnx's rule for one node.
#include "client/import/onnx/call.h"
#include "client/import/onnx/literal.h"

#include <algorithm>
#include <onnx/defs/schema.h>

namespace importer
{
namespace
{

onnx::TypeProto to_type(const Call &call, size_t input)
{
    onnx::TypeProto type;
    type.mutable_tensor_type()->set_elem_type(call.value(input).type);
    onnx::TensorShapeProto &shape = *type.mutable_tensor_type()->mutable_shape();
    for (const int64_t dim : call.shape(input))
        shape.add_dim()->set_dim_value(dim);
    return type;
}

onnx::TensorProto to_tensor(const Call &call, size_t input)
{
    onnx::TensorProto tensor;
    const int type = call.value(input).type;
    tensor.set_data_type(type);
    for (const int64_t dim : call.shape(input))
        tensor.add_dims(dim);
    for (const Number &number : call.contents(input)) {
        if (type == element::float32)
            tensor.add_float_data(static_cast<float>(as_real(number)));
        else if (type == element::float64)
            tensor.add_double_data(as_real(number));
        else if (type == element::int64)
            tensor.add_int64_data(as_whole(number));
        else
            tensor.add_int32_data(static_cast<int32_t>(as_whole(number)));
    }
    return tensor;
}

class Context : public onnx::InferenceContext
{
  public:
    explicit Context(const Call &asked)
        : call(asked), input_types(asked.inputs.size()), output_types(asked.node.outputs.size())
    {
        for (size_t i = 0; i < input_types.size(); i++)
            if (call.has(i))
                input_types[i] = to_type(call, i);
        // An omitted input at the end is the same as none.
        while (!input_types.empty() && !call.has(input_types.size() - 1))
            input_types.pop_back();
    }

    const onnx::AttributeProto *getAttribute(const std::string &name) const override
    {
        const Attribute *attribute = call.node.find(name);
        return attribute ? attribute->source : nullptr;
    }

    size_t getNumInputs() const override
    {
        return input_types.size();
    }

    const onnx::TypeProto *getInputType(size_t index) const override
    {
        return call.has(index) ? &input_types[index] : nullptr;
    }

    const onnx::TensorProto *getInputData(size_t index) const override
    {
        if (!call.has(index) || !call.value(index).contents)
            return nullptr;
        return &input_data.try_emplace(index, to_tensor(call, index)).first->second;
    }

    size_t getNumOutputs() const override
    {
        return output_types.size();
    }

    onnx::TypeProto *getOutputType(size_t index) override
    {
        require(index < output_types.size(), "an output is missing");
        return &output_types[index];
    }

    onnx::GraphInferencer *getGraphAttributeInferencer(const std::string & /*name*/) override
    {
        throw Misfit("its body is missing");
    }

    const onnx::SparseTensorProto *getInputSparseData(size_t /*index*/) const override
    {
        return nullptr;
    }

    const onnx::TensorShapeProto *getSymbolicInput(size_t /*index*/) const override
    {
        return nullptr;
    }

  private:
    const Call &call;
    std::vector<onnx::TypeProto> input_types, output_types;
    mutable std::map<size_t, onnx::TensorProto> input_data;
};

// The library's rules take for granted what its checker has checked. The checker itself cannot be
// used, since it refuses newer models whole.
void check_signature(const Call &call, const onnx::OpSchema &schema)
{
    const auto &formals = schema.inputs();
    const size_t count = std::max(call.inputs.size(), static_cast<size_t>(schema.min_input()));
    for (size_t i = 0; i < count && !formals.empty(); i++) {
        const auto option = formals[std::min(i, formals.size() - 1)].GetOption();
        if (i < formals.size() ? option != onnx::OpSchema::Optional
                               : option == onnx::OpSchema::Variadic)
            call.value(i);
    }
    require(!call.node.outputs.empty(), "it has no output");
    for (const auto &[name, formal] : schema.attributes()) {
        const Attribute *attribute = call.node.find(name);
        if (!attribute && formal.required)
            throw Misfit("attribute " + name + " is missing");
        if (attribute && attribute->source->has_type() && attribute->source->type() != formal.type)
            throw Misfit("attribute " + name + " has the wrong type");
    }
}

// Nor do they check all that they divide by or index with.
void check_operands(const Call &call, const std::string &op)
{
    const Node &node = call.node;
    for (const char *name : {"strides", "dilations", "kernel_shape"})
        for (const int64_t number : node.wholes(name))
            require(number > 0, "a stride, dilation or kernel size is not positive");
    for (const char *name : {"group", "blocksize"})
        require(node.whole(name, 1) > 0 && node.whole(name, 1) <= INT32_MAX,
                "its group or blocksize is out of range");
    if (is_among(op, " Conv ConvInteger QLinearConv "))
        require(call.shape(0).size() > 2 &&
                    call.shape(0).size() == call.shape(op == "QLinearConv" ? 3 : 1).size(),
                "its input and its weights need the same number of axes, at least 3");
    if (op == "Gemm")
        require(call.shape(0).size() == 2 && call.shape(1).size() == 2 &&
                    call.shape(0)[!node.whole("transA", 0)] ==
                        call.shape(1)[node.whole("transB", 0) != 0],
                "its inputs are not matrices that can be multiplied");
    if (is_among(op, " RNN GRU LSTM "))
        require(call.shape(0).size() == 3, "its input needs 3 axes");
    if (op == "GatherND")
        require(node.whole("batch_dims", 0) >= 0 && node.whole("batch_dims", 0) <= INT32_MAX,
                "its batch_dims is out of range");
}

} // namespace

int64_t last_library_opset(const std::string &domain)
{
    const auto &ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
    const auto range = ranges.find(domain);
    return range == ranges.end() ? 0 : range->second.second;
}

std::optional<Values> infer_with_library(const Call &call, const std::string &op, int64_t opset)
{
    const int version = static_cast<int>(std::clamp<int64_t>(opset, 0, INT32_MAX));
    const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(op, version, call.node.domain);
    if (!schema || !schema->has_type_and_shape_inference_function())
        return std::nullopt;
    check_signature(call, *schema);
    check_operands(call, op);
    Context context(call);
    try {
        schema->GetTypeAndShapeInferenceFunction()(context);
    } catch (const std::runtime_error &failure) {
        throw Misfit(failure.what());
    } catch (const std::logic_error &failure) {
        throw Misfit(failure.what());
    }
    Values outputs;
    for (size_t i = 0; i < context.getNumOutputs(); i++) {
        const onnx::TypeProto &type = *context.getOutputType(i);
        for (const auto &dim : type.tensor_type().shape().dim())
            require(dim.dim_value() >= 0, "an axis would have a negative length");
        outputs.push_back(read_value(type));
    }
    return outputs;
}

} // namespace importer
