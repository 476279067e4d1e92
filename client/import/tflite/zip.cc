#include "client/import/tflite/zip.h"

#include "client/import/program.h"

#include <optional>

namespace importer::tflite
{
namespace
{

namespace end_record
{
constexpr std::string_view signature = "PK\5\6";
constexpr size_t directory_size = 12, directory_offset = 16, comment_length = 20, size = 22;
} // namespace end_record

namespace entry
{
constexpr std::string_view signature = "PK\1\2";
constexpr size_t name_length = 28, extra_length = 30, comment_length = 32, offset = 42, size = 46;
} // namespace entry

namespace zip64_locator
{
constexpr std::string_view signature = "PK\6\7";
constexpr size_t size = 20;
} // namespace zip64_locator

size_t number_at(std::string_view file, size_t position, size_t width)
{
    size_t number = 0;
    while (width--)
        number = number << 8 | static_cast<uint8_t>(file.at(position + width));
    return number;
}

bool has_signature(std::string_view file, size_t position, std::string_view signature)
{
    return file.substr(position, signature.size()) == signature;
}

std::optional<size_t> find_end_record(std::string_view file)
{
    for (size_t comment = 0; comment <= UINT16_MAX && end_record::size + comment <= file.size();
         comment++) {
        const size_t at = file.size() - end_record::size - comment;
        if (has_signature(file, at, end_record::signature) &&
            number_at(file, at + end_record::comment_length, 2) == comment)
            return at;
    }
    return std::nullopt;
}

[[noreturn]] void refuse_archive()
{
    throw Refusal("the zip archive at the model's end is damaged or in Zip64 form, and cannot be "
                  "moved; plan the model first and attach its files afterwards");
}

} // namespace

std::vector<size_t> find_zip_offsets(std::string_view file)
{
    const std::optional<size_t> found = find_end_record(file);
    if (!found)
        return {};
    const size_t end = *found;
    if (end >= zip64_locator::size &&
        has_signature(file, end - zip64_locator::size, zip64_locator::signature))
        refuse_archive();
    size_t at = number_at(file, end + end_record::directory_offset, 4);
    // An archive that was joined on with cat counts from its own start, wherever that is.
    if (at + number_at(file, end + end_record::directory_size, 4) != end)
        return {};
    std::vector<size_t> positions = {end + end_record::directory_offset};
    while (at < end) {
        if (end - at < entry::size || !has_signature(file, at, entry::signature) ||
            number_at(file, at + entry::offset, 4) >= end)
            refuse_archive();
        positions.push_back(at + entry::offset);
        at += entry::size + number_at(file, at + entry::name_length, 2) +
              number_at(file, at + entry::extra_length, 2) +
              number_at(file, at + entry::comment_length, 2);
    }
    return positions;
}

} // namespace importer::tflite
