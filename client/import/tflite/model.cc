#include "client/import/tflite/model.h"

#include "client/import/program.h"
#include "client/import/tflite/builtins.h"
#include "client/import/tflite/schema.h"

#include <algorithm>

namespace importer::tflite
{
namespace
{

constexpr int32_t omitted_tensor = -1;
// Twice what a graph may have, since weights count here.
constexpr size_t most_tensors = 4'000'000;
constexpr size_t longest_type = 100;
// The Ethos-U's operator takes its commands, its weights, and then these two.
constexpr size_t npu_scratch_inputs[] = {2, 3};

size_t checked_index(int64_t index, size_t count, const char *what)
{
    if (index < 0 || static_cast<uint64_t>(index) >= count)
        refuse_damaged("it refers to " + std::string(what) + " " + std::to_string(index) +
                       ", and has only " + std::to_string(count));
    return static_cast<size_t>(index);
}

// Its values are not needed, but a file that ends among them must not pass for a whole one.
void verify_quantization(const Table &tensor)
{
    const auto quantization = tensor.child(tensor_field::quantization);
    if (!quantization)
        return;
    for (Field field :
         {quantization_field::min, quantization_field::max, quantization_field::scale})
        quantization->bytes(field, sizeof(float));
    quantization->bytes(quantization_field::zero_point, sizeof(int64_t));
}

Options read_options(const Table &table, uint8_t type, int32_t code)
{
    const auto number = [&](Field field) { return table.scalar<int32_t>(field); };
    const auto dilation = [&](Field field) { return table.scalar<int32_t>(field, 1); };
    const bool is_pool = code == builtin::average_pool_2d || code == builtin::max_pool_2d;
    // The padding and the strides across and down. Then a pool's window, or the dilations and the
    // depth multiplier.
    if (code == builtin::l2_pool_2d || (is_pool && type == options_type::pool_2d))
        return {table.scalar<uint8_t>(0), number(1), number(2), number(3), number(4)};
    if (code == builtin::conv_2d && type == options_type::conv_2d)
        return {table.scalar<uint8_t>(0), number(1), number(2), dilation(4), dilation(5)};
    if (code == builtin::depthwise_conv_2d && type == options_type::depthwise_conv_2d)
        return {
            table.scalar<uint8_t>(0), number(1), number(2), dilation(5), dilation(6), number(3)};
    if (code == builtin::gather)
        return {number(0), number(1)};
    if (code == builtin::depth_to_space || code == builtin::space_to_depth)
        return {number(0)};
    return {};
}

class ModelReader
{
  public:
    explicit ModelReader(std::string_view file) : reader(file)
    {
        model.file = file;
    }

    Model read()
    {
        const Table root = reader.root();
        const auto version = root.scalar<uint32_t>(model_field::version);
        if (version != schema_version)
            throw Refusal("the model has schema version " + std::to_string(version) +
                          ", and only version 3 is known; convert it again");
        root.text(model_field::description);
        for (const Table &code : root.children(model_field::operator_codes))
            read_code(code);
        for (const Table &buffer : root.children(model_field::buffers))
            read_buffer(buffer);
        for (const Table &entry : root.children(model_field::metadata))
            model.metadata.push_back({entry.position(), entry.text(metadata_field::name),
                                      buffer_index(entry, metadata_field::buffer)});
        const std::vector<Table> subgraphs = root.children(model_field::subgraphs);
        if (subgraphs.empty())
            refuse_damaged("it has no subgraph");
        subgraph_count = subgraphs.size();
        for (const Table &subgraph : subgraphs)
            read_subgraph(subgraph);
        for (const Table &signature : root.children(model_field::signature_defs))
            model.signatures.push_back(
                {signature.text(signature_field::key),
                 checked_index(signature.scalar<uint32_t>(signature_field::subgraph),
                               subgraph_count, "subgraph")});
        return std::move(model);
    }

  private:
    void read_code(const Table &code)
    {
        // Codes up to 127 were once kept in a byte, and a writer may fill either field.
        builtins.push_back(std::max<int32_t>(code.scalar<int8_t>(code_field::old_builtin),
                                             code.scalar<int32_t>(code_field::builtin)));
        const std::string_view custom = code.text(code_field::custom);
        const bool is_named = builtins.back() == builtin::custom && custom.size() <= longest_type &&
                              can_be_id(custom);
        model.operator_types.push_back(is_named ? std::string(custom)
                                                : builtin_name(builtins.back()));
    }

    // Whether these two fields name bytes behind the flatbuffer. Offsets 0 and 1 name none.
    bool read_file_range(const Table &table, Field offset_field, Field size_field)
    {
        const auto offset = table.scalar<uint64_t>(offset_field);
        const auto size = table.scalar<uint64_t>(size_field);
        if (offset <= 1)
            return false;
        if (offset > model.file.size() || size > model.file.size() - offset)
            refuse_damaged("the data at byte " + std::to_string(offset) + " ends outside the file");
        model.file_offsets.push_back(table.position_of(offset_field));
        return size > 0;
    }

    void read_buffer(const Table &buffer)
    {
        model.buffers.push_back(
            {buffer.position(), buffer.bytes(buffer_field::data),
             read_file_range(buffer, buffer_field::offset, buffer_field::size)});
    }

    size_t buffer_index(const Table &table, Field field) const
    {
        return checked_index(table.scalar<uint32_t>(field), model.buffers.size(), "buffer");
    }

    void read_tensor(const Table &table)
    {
        if (model.tensors.size() == most_tensors)
            throw Refusal("the model has more than 4 million tensors; split it");
        ModelTensor tensor;
        tensor.name = table.text(tensor_field::name);
        tensor.shape = table.integers(tensor_field::shape);
        tensor.subgraph = model.subgraphs.size();
        tensor.index = model.tensors.size() - first_tensor;
        tensor.type = table.scalar<uint8_t>(tensor_field::type);
        tensor.buffer = buffer_index(table, tensor_field::buffer);
        tensor.is_variable = table.scalar<uint8_t>(tensor_field::is_variable);
        const Buffer &buffer = model.buffers[tensor.buffer];
        tensor.is_constant = !buffer.data.empty() || buffer.is_outside ||
                             table.scalar<uint32_t>(tensor_field::external_buffer);
        const std::vector<int32_t> signature = table.integers(tensor_field::shape_signature);
        tensor.is_dynamic =
            !signature.empty() && std::count(signature.begin() + 1, signature.end(), -1);
        tensor.may_vary = std::count(signature.begin(), signature.end(), -1);
        verify_quantization(table);
        model.tensors.push_back(std::move(tensor));
    }

    TensorList read_list(const Table &table, Field field) const
    {
        const size_t count = model.tensors.size() - first_tensor;
        TensorList list;
        for (int32_t index : table.integers(field))
            if (index != omitted_tensor)
                list.push_back(first_tensor + checked_index(index, count, "tensor"));
        return list;
    }

    std::vector<size_t> read_callees(const Table &op, const Caller &caller) const
    {
        const auto options = op.child(caller.type_field + 1);
        if (!options || op.scalar<uint8_t>(caller.type_field) != caller.options_type)
            refuse_damaged("an operator of the type " + builtin_name(caller.builtin) +
                           " does not say which subgraph it calls");
        std::vector<size_t> callees;
        if (caller.builtin == builtin::stablehlo_case)
            for (int32_t index : options->integers(caller.first))
                callees.push_back(checked_index(index, subgraph_count, "subgraph"));
        else
            for (Field field = caller.first; field < caller.first + caller.count; field++)
                callees.push_back(
                    checked_index(options->scalar<int32_t>(field), subgraph_count, "subgraph"));
        return callees;
    }

    void mark_npu_scratch(const Table &op)
    {
        model.is_for_ethos_u = true;
        const std::vector<int32_t> inputs = op.integers(operator_field::inputs);
        for (size_t place : npu_scratch_inputs)
            if (place < inputs.size() && inputs[place] != omitted_tensor)
                model.tensors[first_tensor + static_cast<size_t>(inputs[place])].is_npu_scratch =
                    true;
    }

    Operator read_operator(const Table &table)
    {
        Operator op;
        op.code = checked_index(table.scalar<uint32_t>(operator_field::opcode_index),
                                builtins.size(), "operator code");
        op.builtin = builtins[op.code];
        op.inputs = read_list(table, operator_field::inputs);
        op.outputs = read_list(table, operator_field::outputs);
        for (const Caller &caller : callers)
            if (caller.builtin == op.builtin)
                op.callees = read_callees(table, caller);
        if (const auto options = table.child(operator_field::options))
            op.options = read_options(*options, table.scalar<uint8_t>(operator_field::options_type),
                                      op.builtin);
        if (model.operator_types[op.code] == "ethos-u")
            mark_npu_scratch(table);
        table.bytes(operator_field::custom_options);
        read_file_range(table, operator_field::large_options_offset,
                        operator_field::large_options_size);
        return op;
    }

    void read_subgraph(const Table &table)
    {
        first_tensor = model.tensors.size();
        table.text(subgraph_field::name);
        for (const Table &tensor : table.children(subgraph_field::tensors))
            read_tensor(tensor);
        Subgraph subgraph;
        subgraph.inputs = read_list(table, subgraph_field::inputs);
        subgraph.outputs = read_list(table, subgraph_field::outputs);
        for (const Table &op : table.children(subgraph_field::operators))
            subgraph.operators.push_back(read_operator(op));
        model.subgraphs.push_back(std::move(subgraph));
    }

    Reader reader;
    Model model;
    std::vector<int32_t> builtins;
    size_t subgraph_count = 0;
    size_t first_tensor = 0; // of the subgraph that is being read
};

} // namespace

Model read_model(std::string_view file)
{
    const size_t identifier_end = sizeof(flatbuffers::uoffset_t) + strlen(file_identifier);
    if (file.size() < identifier_end ||
        !flatbuffers::BufferHasIdentifier(file.data(), file_identifier))
        throw Refusal("this is not a TFLite model: bytes 4 to 7 are not \"TFL3\"; check that it "
                      "is the model itself, and not an archive or a C array");
    return ModelReader(file).read();
}

std::string describe(const ModelTensor &tensor)
{
    std::string text = "tensor " + std::to_string(tensor.index);
    if (!tensor.name.empty())
        text += " (" + quote(tensor.name) + ")";
    if (tensor.subgraph)
        text += " of subgraph " + std::to_string(tensor.subgraph);
    return text;
}

} // namespace importer::tflite
