// Some of TFLite Micro's kernels ignore their output's stored shape, and work it out again.
#pragma once

#include "client/import/tflite/model.h"

namespace importer::tflite
{

// Gives each such output the larger of the two shapes, and sets ModelTensor::resizing.
void resize_outputs(Model &model);

} // namespace importer::tflite
