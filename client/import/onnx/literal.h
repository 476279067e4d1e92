// Values, from the messages that spell them out.
#pragma once

#include "client/import/onnx/model.h"

namespace onnx
{
class SparseTensorProto;
class TensorProto;
class TypeProto;
} // namespace onnx

namespace importer
{

Value read_value(const onnx::TensorProto &tensor);
Value read_value(const onnx::SparseTensorProto &tensor);
Value read_value(const onnx::TypeProto &type);
// All but its body.
Attribute read_attribute(const onnx::AttributeProto &source);

} // namespace importer
