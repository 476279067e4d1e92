#include "client/import/tflite/table.h"

#include "client/import/program.h"

#include <algorithm>

namespace importer::tflite
{
namespace
{

using flatbuffers::ReadScalar;
using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

// A larger file keeps its weights behind the flatbuffer.
constexpr size_t largest_flatbuffer = FLATBUFFERS_MAX_BUFFER_SIZE - 1;
constexpr size_t reads_per_byte = 4;
constexpr size_t least_allowance = 1 << 20;
// A vtable starts with its own size and its table's.
constexpr size_t vtable_header = 2 * sizeof(voffset_t);

} // namespace

void refuse_damaged(const std::string &cause)
{
    throw Refusal("the TFLite model is damaged or cut short: " + cause +
                  "; copy or convert it again");
}

Reader::Reader(std::string_view file)
    : start(reinterpret_cast<const uint8_t *>(file.data())),
      verifier(start, std::min(file.size(), largest_flatbuffer), 1, UINT32_MAX),
      allowance(least_allowance + reads_per_byte * std::min(file.size(), largest_flatbuffer))
{
}

Table Reader::root()
{
    return {*this, follow(start)};
}

size_t Reader::position(const void *address) const
{
    return static_cast<size_t>(static_cast<const uint8_t *>(address) - start);
}

void Reader::require(bool verified, const void *address) const
{
    if (!verified)
        refuse_damaged("what starts at byte " + std::to_string(position(address)) +
                       " is malformed or reaches outside the file");
}

const uint8_t *Reader::follow(const uint8_t *reference)
{
    const uoffset_t distance = verifier.VerifyOffset(position(reference));
    require(distance != 0, reference);
    return reference + distance;
}

void Reader::spend(size_t bytes)
{
    if (bytes > allowance)
        refuse_damaged("its tables point to the same lists over and over");
    allowance -= bytes;
}

Table::Table(Reader &owner, const uint8_t *address)
    : reader(&owner), table(reinterpret_cast<const flatbuffers::Table *>(address))
{
    reader->require(reader->verifier.VerifyTableStart(address), address);
    reader->verifier.EndTable();
    const uint8_t *vtable = table->GetVTable();
    reader->require(ReadScalar<voffset_t>(vtable) >= vtable_header, address);
    const auto size = ReadScalar<voffset_t>(vtable + sizeof(voffset_t));
    reader->require(reader->verifier.VerifyFromPointer(address, size), address);
}

size_t Table::position() const
{
    return reader->position(table);
}

Field Table::field_count() const
{
    const size_t slots = ReadScalar<voffset_t>(table->GetVTable()) - vtable_header;
    return static_cast<Field>(slots / sizeof(voffset_t));
}

bool Table::has(Field field) const
{
    return table->CheckField(slot(field));
}

size_t Table::position_of(Field field) const
{
    return position() + table->GetOptionalFieldOffset(slot(field));
}

size_t Table::target_of(Field field) const
{
    return reader->position(target(field));
}

std::optional<Table> Table::child(Field field) const
{
    if (!has(field))
        return std::nullopt;
    return Table(*reader, target(field));
}

std::vector<Table> Table::children(Field field) const
{
    const std::string_view references = bytes(field, sizeof(uoffset_t));
    reader->spend(references.size());
    const auto *first = reinterpret_cast<const uint8_t *>(references.data());
    std::vector<Table> tables;
    for (size_t at = 0; at < references.size(); at += sizeof(uoffset_t))
        tables.emplace_back(*reader, reader->follow(first + at));
    return tables;
}

std::vector<int32_t> Table::integers(Field field) const
{
    const std::string_view words = bytes(field, sizeof(int32_t));
    reader->spend(words.size());
    std::vector<int32_t> values;
    for (size_t at = 0; at < words.size(); at += sizeof(int32_t))
        values.push_back(ReadScalar<int32_t>(words.data() + at));
    return values;
}

std::string_view Table::text(Field field) const
{
    if (!has(field))
        return {};
    const auto *string = reinterpret_cast<const flatbuffers::String *>(target(field));
    reader->require(reader->verifier.VerifyString(string), string);
    reader->spend(string->size());
    return {string->c_str(), string->size()};
}

std::string_view Table::bytes(Field field, size_t item_size) const
{
    if (!has(field))
        return {};
    const uint8_t *vector = target(field);
    reader->require(reader->verifier.VerifyVectorOrString(vector, item_size), vector);
    return {reinterpret_cast<const char *>(vector) + sizeof(uoffset_t),
            ReadScalar<uoffset_t>(vector) * item_size};
}

voffset_t Table::slot(Field field)
{
    return flatbuffers::FieldIndexToOffset(field);
}

const uint8_t *Table::target(Field field) const
{
    reader->require(table->VerifyOffset(reader->verifier, slot(field)), table);
    return table->GetPointer<const uint8_t *>(slot(field));
}

} // namespace importer::tflite
