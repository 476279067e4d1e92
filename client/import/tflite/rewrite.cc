// Unpacking and repacking would drop the fields that we do not know. So the old file stays whole,
// behind a new root table that points into it.
#include "client/import/tflite/rewrite.h"

#include "client/import/program.h"
#include "client/import/tflite/offline_plan.h"
#include "client/import/tflite/schema.h"
#include "client/import/tflite/sharing.h"
#include "client/import/tflite/zip.h"

#include <cstring>

namespace importer::tflite
{
namespace
{

using flatbuffers::FieldIndexToOffset;
using Reference = flatbuffers::Offset<void>;

// What the schema promises for a buffer's data.
constexpr size_t data_alignment = 16;
// More than the new root, the new tables, the record and all padding take.
constexpr size_t fixed_growth = 1024;

void print(std::string_view bytes)
{
    fwrite(bytes.data(), 1, bytes.size(), stdout);
}

bool overlap(std::string_view a, std::string_view b)
{
    return !a.empty() && !b.empty() && a.begin() < b.end() && b.begin() < a.end();
}

// The bytes of the only earlier plan, if nothing else uses them; otherwise empty.
std::string_view replaceable_plan(const Model &model)
{
    const Metadata *plan = nullptr;
    for (const Metadata &entry : model.metadata) {
        if (entry.name != offline_plan_name)
            continue;
        if (plan)
            return {};
        plan = &entry;
    }
    if (!plan)
        return {};
    const std::string_view bytes = model.buffers[plan->buffer].data;
    for (const Metadata &entry : model.metadata)
        if (&entry != plan && entry.buffer == plan->buffer)
            return {};
    for (const ModelTensor &tensor : model.tensors)
        if (tensor.buffer == plan->buffer)
            return {};
    for (size_t i = 0; i < model.buffers.size(); i++)
        if (i != plan->buffer && overlap(model.buffers[i].data, bytes))
            return {};
    return bytes;
}

bool has_record(const Model &model, std::string_view record)
{
    bool is_found = record.empty();
    for (const Metadata &entry : model.metadata) {
        if (entry.name != record_name)
            continue;
        if (record.empty() || model.buffers[entry.buffer].data != record)
            return false;
        is_found = true;
    }
    return is_found;
}

class Wrapper
{
  public:
    Wrapper(const Model &source, size_t capacity) : model(source), builder(capacity)
    {
        // A builder works from the end of the file towards its start.
        builder.PreAlign(model.file.size(), data_alignment);
        builder.TrackMinAlign(data_alignment);
        padding = builder.GetSize();
        builder.PushBytes(reinterpret_cast<const uint8_t *>(model.file.data()), model.file.size());
        old_start = builder.GetSize();
    }

    // The new file. It leaves out the padding, so that a zip archive stays at its very end.
    std::string_view finish(std::string_view plan, std::string_view record)
    {
        for (const Buffer &buffer : model.buffers)
            buffers.push_back(old(buffer.table));
        for (const Metadata &entry : model.metadata)
            if (entry.name != offline_plan_name && entry.name != record_name)
                entries.push_back(old(entry.table));
        add_entry(offline_plan_name, plan);
        if (!record.empty())
            add_entry(record_name, record);
        builder.Finish(add_root(), file_identifier);
        move_offsets<uint64_t>(model.file_offsets);
        move_offsets<uint32_t>(find_zip_offsets(model.file));
        return {reinterpret_cast<const char *>(builder.GetBufferPointer()),
                builder.GetSize() - padding};
    }

  private:
    Reference old(size_t position) const
    {
        return {static_cast<flatbuffers::uoffset_t>(old_start - position)};
    }

    void add_entry(std::string_view name, std::string_view bytes)
    {
        builder.ForceVectorAlignment(bytes.size(), 1, data_alignment);
        const auto data =
            builder.CreateVector(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
        const auto buffer = builder.StartTable();
        builder.AddOffset(FieldIndexToOffset(buffer_field::data), data);
        buffers.emplace_back(builder.EndTable(buffer));

        const auto text = builder.CreateString(name.data(), name.size());
        const auto entry = builder.StartTable();
        builder.AddOffset(FieldIndexToOffset(metadata_field::name), text);
        builder.AddElement(FieldIndexToOffset(metadata_field::buffer),
                           static_cast<uint32_t>(buffers.size() - 1));
        entries.emplace_back(builder.EndTable(entry));
    }

    Reference add_root()
    {
        const auto buffer_list = builder.CreateVector(buffers);
        const auto entry_list = builder.CreateVector(entries);
        Reader reader(model.file);
        const Table root = reader.root();
        const auto start = builder.StartTable();
        builder.AddElement(FieldIndexToOffset(model_field::version), schema_version);
        builder.AddOffset(FieldIndexToOffset(model_field::buffers), buffer_list);
        builder.AddOffset(FieldIndexToOffset(model_field::metadata), entry_list);
        for (Field field = model_field::version + 1; field < root.field_count(); field++) {
            if (!root.has(field) || field == model_field::buffers || field == model_field::metadata)
                continue;
            // Without a schema, a number cannot be told from a reference.
            if (field >= model_field::known_count)
                throw Refusal("the model's root table has field " + std::to_string(field) +
                              ", which is newer than this memplan and would be lost; write the "
                              "plan as JSON or CSV, or update memplan");
            root.bytes(field);
            builder.AddOffset(FieldIndexToOffset(field), old(root.target_of(field)));
        }
        return {builder.EndTable(start)};
    }

    // Reads from the old file, so a field that two tables share still moves only once.
    template <typename Number> void move_offsets(const std::vector<size_t> &positions)
    {
        const size_t shift = builder.GetSize() - old_start;
        for (size_t position : positions) {
            Number offset = 0;
            memcpy(&offset, model.file.data() + position, sizeof offset);
            offset = flatbuffers::EndianScalar(
                static_cast<Number>(flatbuffers::EndianScalar(offset) + shift));
            memcpy(builder.GetBufferPointer() + shift + position, &offset, sizeof offset);
        }
    }

    const Model &model;
    flatbuffers::FlatBufferBuilder builder;
    std::vector<Reference> buffers, entries;
    size_t padding = 0;
    size_t old_start = 0; // from the end, as the builder counts
};

} // namespace

void print_with_plan(const Model &model, std::string_view plan, std::string_view record)
{
    const std::string_view earlier = replaceable_plan(model);
    if (earlier.size() == plan.size() && has_record(model, record)) {
        const auto position = static_cast<size_t>(earlier.data() - model.file.data());
        print(model.file.substr(0, position));
        print(plan);
        print(model.file.substr(position + plan.size()));
        return;
    }
    const size_t capacity = model.file.size() + plan.size() + fixed_growth +
                            (model.buffers.size() + model.metadata.size()) * sizeof(Reference);
    if (capacity >= FLATBUFFERS_MAX_BUFFER_SIZE)
        throw Refusal("with an offline plan the model would have 2 GiB or more, which a flatbuffer "
                      "cannot hold; write the plan as JSON or CSV");
    print(Wrapper(model, capacity).finish(plan, record));
}

} // namespace importer::tflite
