// What planning and rewriting need of a TFLite file. Every index in it has been checked.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace importer::tflite
{

// Places in Model::tensors.
using TensorList = std::vector<size_t>;

// The fields of an operator's options that decide a shape or an order of reads; see read_options.
using Options = std::array<int32_t, 6>;

enum class Resizing {
    none,
    grown,  // its kernel writes more than the stored shape, and `shape` says how much
    unknown // its kernel may do so
};

struct ModelTensor {
    std::string_view name;
    std::vector<int32_t> shape;
    size_t subgraph = 0;
    size_t index = 0; // within its subgraph
    size_t buffer = 0;
    uint8_t type = 0;
    bool is_constant = false;
    bool is_variable = false;
    bool is_dynamic = false; // in a dimension other than the batch
    bool may_vary = false;   // in any dimension
    bool is_npu_scratch = false;
    bool may_change_shape = false; // its kernel may give it another than the stored one
    Resizing resizing = Resizing::none;
};

struct Operator {
    int32_t builtin = 0;
    size_t code = 0; // its place in Model::operator_types
    Options options = {};
    TensorList inputs, outputs;
    std::vector<size_t> callees;
};

struct Subgraph {
    TensorList inputs, outputs;
    std::vector<Operator> operators;
};

struct Buffer {
    size_t table = 0; // its position in the file
    std::string_view data;
    bool is_outside = false; // its bytes follow the flatbuffer
};

struct Metadata {
    size_t table = 0;
    std::string_view name;
    size_t buffer = 0;
};

struct Signature {
    std::string_view name;
    size_t subgraph = 0;
};

struct Model {
    std::string_view file;
    // Those of every subgraph, in the order in which an offline plan lists them.
    std::vector<ModelTensor> tensors;
    std::vector<Subgraph> subgraphs;
    std::vector<Signature> signatures;
    std::vector<std::string> operator_types;
    std::vector<Buffer> buffers;
    std::vector<Metadata> metadata;
    // The positions of the 64-bit fields that count from the start of the file.
    std::vector<size_t> file_offsets;
    bool is_for_ethos_u = false;
};

Model read_model(std::string_view file);

// For a message: `tensor 3 ("name")`, with its subgraph unless that is the first.
std::string describe(const ModelTensor &tensor);

} // namespace importer::tflite
