#include "client/ctl/formats/foreign.h"

#include "client/ctl/base/cleanup.h"

#include <fnmatch.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define ZIP "PK\3\4"
#define FROM_TORCH "export the model with torch.onnx.export, or record a profiler trace"
#define FROM_KERAS "convert the model to TFLite or ONNX"
#define RECORD "call export_chrome_trace in place of export_memory_timeline"

static const char exported[] =
    "this is a .pt2 archive of torch.export, which is not read; pass the program to "
    "torch.onnx.export, or record a profiler trace";
static const char checkpoint[] =
    "a PyTorch checkpoint or TorchScript archive has no lifetimes; export the model to ONNX, or "
    "record a profiler trace";
static const char timeline[] =
    "this looks like a memory timeline of PyTorch, which does not tell which block a free "
    "ends; " RECORD;
static const char xla[] =
    "this is an XLA dump (HLO, StableHLO or a buffer assignment), which is not read; convert the "
    "model to TFLite or ONNX, or list its buffers in a CSV with id,lower,upper,size";
static const char keras[] = "this is a Keras or HDF5 file, which is not read; " FROM_KERAS;
static const char arrays[] = "NumPy arrays have no lifetimes; export the model to ONNX or TFLite, "
                             "or write a table of buffers as CSV";
static const char packed[] =
    "this is packed with xz, zstd or bzip2, and only gzip is read; unpack it";

/* All that is given must hold. The first that fits counts. */
static const struct sign {
    const char *explanation;
    const char *mark;
    size_t position;   /* of the mark */
    const char *holds; /* anywhere in the first MiB */
    const char *name;  /* a pattern */
} signs[] = {
    {"this is only a Git LFS pointer; get the file with git lfs pull", "version https://git-lfs"},
    {exported, ZIP, .name = "*.pt2"},
    {exported, ZIP, .holds = "archive_format"},
    {exported, ZIP, .holds = "serialized_exported_program"},
    {exported, ZIP, .holds = "data/weights/"},
    {exported, ZIP, .holds = "data/aotinductor/"},
    {checkpoint, ZIP, .holds = "data.pkl"},
    {checkpoint, ZIP, .holds = "/data/0"},
    {checkpoint, ZIP, .name = "*.pt"},
    {checkpoint, ZIP, .name = "*.pth"},
    {checkpoint, "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", 2},
    {keras, ZIP, .holds = "keras_version"},
    {keras, ZIP, .name = "*.keras"},
    {keras, "\x89HDF\r\n"},
    {arrays, ZIP, .holds = ".npy"},
    {arrays, "\x93NUMPY"},
    {"this is a zip archive with a TFLite model in it; unzip it, and give the model", ZIP,
     .holds = ".tflite"},
    {"this is a zip archive with an ONNX model in it; unzip it, and give the model", ZIP,
     .holds = ".onnx"},
    {"a GGUF file holds weights and no graph; export the model to ONNX, or plan its ggml graph "
     "with libmemplan-ggml",
     "GGUF\3"},
    {"a GGUF file holds weights and no graph; export the model to ONNX", "GGUF\2"},
    {"this is an ExecuTorch program, which is planned already; " FROM_TORCH, "ET12", 4,
     .name = "*.pte"},
    {"this is a model in ONNX Runtime's own format; give the .onnx file that it was made from",
     "ORTM", 4, .name = "*.ort"},
    {"this is a TensorFlow SavedModel, which is not read; " FROM_KERAS, .name = "*saved_model.pb"},
    {"this is a profile of XLA or TensorFlow, which is not read; " FROM_KERAS,
     .name = "*.xplane.pb"},
    {xla, "HloModule "},
    {xla, "BufferAssignment:"},
    {xla, "Total bytes used: ", .holds = "\nAllocations sorted by size"},
    {xla, "allocation 0: ", .holds = " value: <"},
    {xla, "module ", .holds = "hlo."},
    {xla, "#loc", .holds = "hlo."},
    {xla, .name = "*.hlo.pb"},
    {xla, .name = "*module_[0-9]*_optimizations*.txt"},
    {timeline, "<", .holds = "Memory Timeline HTML"},
    {"this is a memory snapshot as JSON; give the pickle of torch.cuda.memory._dump_snapshot",
     "{\"segments\":", .holds = "\"segment_type\":"},
    {"this is a pickle of protocol 0 or 1; dump it with a later one", "(d", .name = "*.p*k*l*"},
    {"this is a pickle of protocol 0 or 1; dump it with a later one", "}q", .name = "*.p*k*l*"},
    {packed, "\xfd"
             "7zXZ"},
    {packed, "\x28\xb5\x2f\xfd"},
    {packed, "1AY&SY", 4},
};

static bool holds(const struct lines *lines, const char *text)
{
    return memmem(lines->buffer, lines->filled, text, strlen(text)) != NULL;
}

static bool fits(const struct lines *lines, const struct sign *sign)
{
    return (!sign->mark || lines_have_at(lines, lines->next + sign->position, sign->mark)) &&
           (!sign->holds || holds(lines, sign->holds)) &&
           (!sign->name || fnmatch(sign->name, lines->name, FNM_CASEFOLD) == 0);
}

/* A length of 64 bits, then JSON. */
static bool is_safetensors(const struct lines *lines)
{
    return lines_have_at(lines, 8, "{") && memcmp(lines->buffer + 4, "\0\0\0", 4) == 0;
}

static bool is_list_of_lists_of_numbers(const char *at)
{
    for (int depth = 0; depth < 2; depth++) {
        at += strspn(at, BLANKS);
        if (*at++ != '[')
            return false;
    }
    return strspn(at + strspn(at, BLANKS), "-0123456789]") > 0;
}

const char *explain_foreign(const struct lines *lines)
{
    if (is_safetensors(lines))
        return "a safetensors file holds weights and no graph; " FROM_TORCH;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (fits(lines, &signs[i]))
            return signs[i].explanation;
    return is_list_of_lists_of_numbers(lines->buffer + lines->next) ? timeline : NULL;
}
