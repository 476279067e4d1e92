#include "client/import/onnx/reader.h"

#include "client/import/onnx/literal.h"
#include "client/import/onnx/strip.h"
#include "client/import/program.h"

#include <onnx/onnx_pb.h>
#include <tuple>

namespace importer
{
namespace
{

// A graph's own limit. Functions that call each other can multiply a small file past any memory.
constexpr size_t most_nodes = 1000000;
constexpr size_t most_inlined_bytes = 256 << 20;
constexpr size_t longest_prefix = 200;
// Fields that onnx.proto gained after 1.12.
constexpr int node_overload_field = 8, function_defaults_field = 11, function_shapes_field = 12,
              function_overload_field = 13;
// Before it, every initializer had to be listed as an input.
constexpr int64_t first_version_with_defaults = 4;

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Opsets = std::map<std::string, int64_t>;

// The main graph, or one call of a function.
struct Frame {
    Opsets opsets;
    std::string prefix;
    std::map<std::string, Attribute> arguments;
    bool is_call = false;
};

struct Scope {
    const Frame &frame;
    const Scope *outer;
    int depth;
    std::unordered_map<std::string, TensorIndex> names;
};

std::string standardise(const std::string &domain)
{
    return domain == "ai.onnx" ? "" : domain;
}

template <typename Message> Opsets read_opsets(const Message &message)
{
    Opsets opsets;
    for (const onnx::OperatorSetIdProto &opset : message.opset_import())
        opsets[standardise(opset.domain())] = opset.version();
    return opsets;
}

// By reflection, since the linked library may or may not know the field.
std::vector<std::string> read_newer_field(const google::protobuf::Message &message, int number)
{
    const google::protobuf::Reflection &reflection = *message.GetReflection();
    std::vector<std::string> found;
    if (const auto *field = message.GetDescriptor()->FindFieldByNumber(number)) {
        if (!field->is_repeated())
            return {reflection.GetString(message, field)};
        for (int i = 0; i < reflection.FieldSize(message, field); i++)
            found.push_back(reflection.GetRepeatedMessage(message, field, i).SerializeAsString());
    }
    const google::protobuf::UnknownFieldSet &unknown = reflection.GetUnknownFields(message);
    for (int i = 0; i < unknown.field_count(); i++)
        if (unknown.field(i).number() == number &&
            unknown.field(i).type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
            found.emplace_back(unknown.field(i).length_delimited());
    return found;
}

std::string read_overload(const google::protobuf::Message &message, int number)
{
    const std::vector<std::string> found = read_newer_field(message, number);
    return found.empty() ? "" : found.back();
}

std::vector<std::string> read_symbols(const onnx::TypeProto &type)
{
    std::vector<std::string> symbols;
    // Some exporters call every open axis "?", which does not make them equal.
    for (const auto &dim : type.tensor_type().shape().dim())
        symbols.push_back(dim.dim_param() == "?" ? "" : dim.dim_param());
    return symbols;
}

void declare_default(Declaration &initializer, const onnx::TypeProto &type)
{
    initializer.as_input = Value{initializer.stored.type, read_value(type).shape};
    initializer.symbols = read_symbols(type);
}

TensorIndex look_up(const Scope &innermost, const std::string &name, const std::string &user)
{
    for (const Scope *scope = &innermost; scope; scope = scope->outer)
        if (const auto found = scope->names.find(name); found != scope->names.end())
            return found->second;
    throw Refusal(user + " needs tensor " + quote(name) +
                  ", which is no input, initializer or output of a node");
}

// These three tell roughly how many bytes a copy takes.
template <typename Names> size_t weigh_names(const Names &names)
{
    size_t bytes = 0;
    for (const std::string &name : names)
        bytes += sizeof(std::string) + name.size();
    return bytes;
}

size_t weigh_attribute(const std::string &name, const Attribute &attribute)
{
    const std::optional<Numbers> &contents = attribute.literal.contents;
    return sizeof attribute + name.size() + attribute.text.size() +
           sizeof(Number) * (attribute.wholes.size() + (contents ? contents->size() : 0));
}

size_t weigh_node(const Node &node, const onnx::NodeProto &source)
{
    size_t bytes = node.name.size() + node.domain.size() + node.op.size() +
                   weigh_names(source.input()) + weigh_names(source.output());
    for (const auto &[name, attribute] : node.attributes)
        bytes += weigh_attribute(name, attribute);
    return bytes;
}

class Reader
{
  public:
    Reader(const onnx::ModelProto &source, Model &result)
        : model(result), has_defaults(source.ir_version() >= first_version_with_defaults)
    {
        for (const onnx::FunctionProto &function : source.functions())
            functions[{standardise(function.domain()), function.name(),
                       read_overload(function, function_overload_field)}] = &function;
    }

    Body read_body(const onnx::GraphProto &graph, Scope scope)
    {
        const TensorIndex first_own = model.tensors.size();
        Body body;
        for (const onnx::TensorProto &tensor : graph.initializer())
            declare_initializer(scope, tensor.name(), read_value(tensor));
        for (const onnx::SparseTensorProto &tensor : graph.sparse_initializer())
            declare_initializer(scope, tensor.values().name(), read_value(tensor));
        for (const onnx::ValueInfoProto &input : graph.input()) {
            const auto found = scope.names.find(input.name());
            if (found == scope.names.end() || !model.tensors[found->second].is_initializer)
                body.inputs.push_back(declare(scope, input.name()));
            else if (has_defaults && !scope.outer)
                declare_default(model.tensors[found->second], input.type());
        }
        for (const onnx::NodeProto &node : graph.node())
            for (const std::string &output : node.output())
                if (!output.empty())
                    declare(scope, output);
        for (const auto *infos : {&graph.value_info(), &graph.output(), &graph.input()})
            for (const onnx::ValueInfoProto &info : *infos)
                store(scope, info);
        for (const onnx::ValueInfoProto &output : graph.output())
            body.outputs.push_back(look_up(scope, output.name(), "a graph's list of outputs"));
        read_nodes(graph.node(), scope, body);
        link_body(body, first_own, model.tensors);
        return body;
    }

  private:
    // Outside functions, the file's own size is the bound.
    void count_copy(const Frame &frame, size_t bytes)
    {
        if (frame.is_call && (inlined_bytes += bytes) > most_inlined_bytes)
            throw Refusal("its functions take more than the limit, 256 MiB, counting each call");
    }

    TensorIndex declare(Scope &scope, const std::string &name)
    {
        count_copy(scope.frame, scope.frame.prefix.size() + name.size());
        if (!scope.names.emplace(name, model.tensors.size()).second)
            throw Refusal("tensor " + quote(name) + " is defined twice");
        model.tensors.push_back({scope.frame.prefix + name});
        return model.tensors.size() - 1;
    }

    void declare_initializer(Scope &scope, const std::string &name, Value value)
    {
        // Some exporters repeat a shared weight.
        if (scope.names.count(name))
            return;
        Declaration &tensor = model.tensors[declare(scope, name)];
        tensor.stored = std::move(value);
        tensor.is_initializer = true;
    }

    void store(const Scope &scope, const onnx::ValueInfoProto &info)
    {
        const auto found = scope.names.find(info.name());
        if (found == scope.names.end() || model.tensors[found->second].is_initializer)
            return;
        Declaration &tensor = model.tensors[found->second];
        const Value value = read_value(info.type());
        if (value.type != element::unknown)
            tensor.stored.type = value.type;
        if (!value.shape)
            return;
        tensor.stored.shape = value.shape;
        tensor.symbols = read_symbols(info.type());
        tensor.is_stored_in_function = scope.frame.is_call;
    }

    // The caller's own word on the call's inputs and outputs comes first.
    void store_function_shapes(const onnx::FunctionProto &function, const Scope &scope)
    {
        const std::unordered_set<std::string_view> inputs(function.input().begin(),
                                                          function.input().end());
        for (const std::string &bytes : read_newer_field(function, function_shapes_field)) {
            count_copy(scope.frame, sizeof(onnx::ValueInfoProto) + bytes.size());
            onnx::ValueInfoProto info;
            if (!info.ParseFromString(bytes))
                throw Refusal("function " + quote(function.name()) + " has a damaged value_info");
            const auto found = scope.names.find(info.name());
            if (found != scope.names.end() && !inputs.count(info.name()) &&
                !model.tensors[found->second].stored.shape)
                store(scope, info);
        }
    }

    void read_nodes(const Nodes &nodes, const Scope &scope, Body &body)
    {
        if (scope.depth > deepest_nesting)
            throw Refusal("its graphs and functions nest more than " +
                          std::to_string(deepest_nesting) + " deep, or a function calls itself");
        for (const onnx::NodeProto &source : nodes) {
            if (++node_count > most_nodes)
                throw Refusal("it has more than a million nodes, counting each call of a function");
            Node node = read_node(source, scope);
            count_copy(scope.frame, weigh_node(node, source));
            const auto function =
                functions.find({node.domain, node.op, read_overload(source, node_overload_field)});
            if (function == functions.end())
                body.nodes.push_back(std::move(node));
            else
                inline_call(node, *function->second, scope, body);
        }
    }

    Node read_node(const onnx::NodeProto &source, const Scope &scope)
    {
        const Frame &frame = scope.frame;
        Node node = {source.name().empty() ? "" : frame.prefix + source.name(),
                     standardise(source.domain()), source.op_type()};
        if (const auto opset = frame.opsets.find(node.domain); opset != frame.opsets.end())
            node.opset = opset->second;
        node.origin = &source;
        const std::string user = node.describe();
        for (const std::string &name : source.input())
            node.inputs.push_back(name.empty() ? omitted : look_up(scope, name, user));
        for (const std::string &name : source.output())
            node.outputs.push_back(name.empty() ? omitted : look_up(scope, name, user));
        for (const onnx::AttributeProto &attribute : source.attribute()) {
            if (attribute.graphs_size() || (attribute.has_g() && !has_known_bodies(node)))
                throw Refusal(user + " holds a graph, and only those of If, Loop and Scan are "
                                     "understood; export the model without this operator");
            if (!attribute.ref_attr_name().empty()) {
                const auto argument = frame.arguments.find(attribute.ref_attr_name());
                if (argument != frame.arguments.end())
                    node.attributes[attribute.name()] = argument->second;
                continue;
            }
            Attribute &read = node.attributes[attribute.name()] = read_attribute(attribute);
            if (attribute.has_g())
                read.body = std::make_shared<Body>(
                    read_body(attribute.g(), {frame, &scope, scope.depth + 1}));
        }
        return node;
    }

    static bool has_known_bodies(const Node &node)
    {
        return node.is("If") || node.is("Loop") || node.is("Scan");
    }

    Frame open_frame(const Node &call, const onnx::FunctionProto &function, const Frame &caller)
    {
        const std::string name = call.name.empty() ? caller.prefix + call.op : call.name;
        Frame frame = {read_opsets(function), name.size() > longest_prefix ? "" : name + '/'};
        frame.is_call = true;
        frame.opsets.insert(caller.opsets.begin(), caller.opsets.end());
        count_copy(frame, weigh_names(function.input()) + weigh_names(function.output()) +
                              frame.opsets.size() * sizeof(Opsets::value_type));
        frame.arguments.insert(call.attributes.begin(), call.attributes.end());
        for (const std::string &bytes : read_newer_field(function, function_defaults_field)) {
            count_copy(frame, bytes.size());
            const auto fallback = std::make_shared<onnx::AttributeProto>();
            if (!fallback->ParseFromString(bytes))
                throw Refusal("function " + quote(function.name()) + " has a damaged attribute");
            frame.arguments.emplace(fallback->name(), read_attribute(*fallback));
            model.sources.push_back(fallback);
        }
        return frame;
    }

    void inline_call(const Node &call, const onnx::FunctionProto &function, const Scope &caller,
                     Body &body)
    {
        const std::vector<std::string> inputs(function.input().begin(), function.input().end());
        const std::vector<std::string> outputs(function.output().begin(), function.output().end());
        if (call.inputs.size() > inputs.size() || call.outputs.size() > outputs.size())
            throw Refusal(call.describe() + " has more inputs or outputs than its function");
        const Frame frame = open_frame(call, function, caller.frame);
        Scope scope = {frame, nullptr, caller.depth + 1};
        for (size_t i = 0; i < inputs.size(); i++)
            scope.names[inputs[i]] = i < call.inputs.size() ? call.inputs[i] : omitted;

        std::unordered_map<std::string, TensorIndex> results;
        for (size_t i = 0; i < call.outputs.size(); i++)
            if (call.outputs[i] != omitted)
                results.emplace(outputs[i], call.outputs[i]);
        for (const onnx::NodeProto &node : function.node()) {
            for (const std::string &output : node.output()) {
                if (results.count(output) && !scope.names.count(output))
                    scope.names[output] = results[output];
                else if (!output.empty())
                    declare(scope, output);
            }
        }
        store_function_shapes(function, scope);
        read_nodes(function.node(), scope, body);

        // It may return an input, or one tensor twice.
        for (size_t i = 0; i < call.outputs.size(); i++) {
            const TensorIndex result = look_up(scope, outputs[i], call.describe());
            if (call.outputs[i] != omitted && call.outputs[i] != result)
                body.nodes.push_back({call.name, "", "Identity", 1, {result}, {call.outputs[i]}});
        }
    }

    Model &model;
    const bool has_defaults;
    // By domain, name and overload.
    std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto *>
        functions;
    size_t node_count = 0, inlined_bytes = 0;
};

} // namespace

Model read_model(std::string_view file)
{
    const auto source = std::make_shared<onnx::ModelProto>();
    if (!source->ParseFromString(strip_weights(file)))
        throw Refusal("this is not an ONNX model, or it is damaged; export or copy it again");
    if (!source->has_graph())
        throw Refusal("this is not an ONNX model, or it is cut short: it has no graph");
    if (source->graph().node().empty())
        throw Refusal("the model's graph has no nodes, so there is nothing to plan");
    Frame frame = {read_opsets(*source)};
    // Before IR version 3 there were no opsets to import.
    if (frame.opsets.empty() && source->ir_version() >= 3)
        throw Refusal("the model names no opset, so it is probably cut short; copy it again");
    if (frame.opsets.empty())
        frame.opsets[""] = 1;

    Model model;
    model.sources.push_back(source);
    model.graph = Reader(*source, model).read_body(source->graph(), {frame, nullptr, 0});
    return model;
}

} // namespace importer
