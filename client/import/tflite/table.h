// Reads a flatbuffer without a generated schema, verifying each byte before it is read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <flatbuffers/flatbuffers.h>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace importer::tflite
{

// A field's number: its place in its table in TFLite's schema, from 0.
using Field = flatbuffers::voffset_t;

[[noreturn]] void refuse_damaged(const std::string &cause);

class Table;

class Reader
{
  public:
    explicit Reader(std::string_view file);
    Table root();
    size_t position(const void *address) const;

  private:
    friend class Table;
    void require(bool verified, const void *address) const;
    const uint8_t *follow(const uint8_t *reference);
    void spend(size_t bytes);

    const uint8_t *start;
    flatbuffers::Verifier verifier;
    // Tables may share what they point to, so a small file could otherwise ask for endless work.
    size_t allowance;
};

// An absent vector or string reads as an empty one.
class Table
{
  public:
    Table(Reader &owner, const uint8_t *address);

    size_t position() const;
    Field field_count() const;
    bool has(Field field) const;
    // Where in the file a field that is present lies, and what it points to.
    size_t position_of(Field field) const;
    size_t target_of(Field field) const;

    template <typename Scalar> Scalar scalar(Field field, Scalar fallback = 0) const
    {
        reader->require(table->VerifyField<Scalar>(reader->verifier, slot(field), sizeof(Scalar)),
                        table);
        return table->GetField<Scalar>(slot(field), fallback);
    }

    std::optional<Table> child(Field field) const;
    std::vector<Table> children(Field field) const;
    std::vector<int32_t> integers(Field field) const;
    std::string_view text(Field field) const;
    // A vector's bytes, in constant time.
    std::string_view bytes(Field field, size_t item_size = 1) const;

  private:
    static flatbuffers::voffset_t slot(Field field);
    const uint8_t *target(Field field) const;

    Reader *reader;
    const flatbuffers::Table *table;
};

} // namespace importer::tflite
