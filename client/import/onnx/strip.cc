#include "client/import/onnx/strip.h"

#include "client/import/onnx/model.h"
#include "client/import/program.h"

namespace importer
{
namespace
{

// The messages that can lead to a tensor.
enum class Message {
    model,
    function,
    graph,
    node,
    attribute,
    sparse_tensor,
    tensor,
    other
};
enum WireType {
    varint = 0,
    fixed64 = 1,
    delimited = 2,
    fixed32 = 5
};

struct Nesting {
    Message outer;
    unsigned field;
    Message inner;
};

// Field numbers are onnx.proto's.
constexpr Nesting nestings[] = {
    {Message::model, 7, Message::graph},          {Message::model, 25, Message::function},
    {Message::function, 7, Message::node},        {Message::graph, 1, Message::node},
    {Message::graph, 5, Message::tensor},         {Message::graph, 15, Message::sparse_tensor},
    {Message::node, 5, Message::attribute},       {Message::attribute, 5, Message::tensor},
    {Message::attribute, 6, Message::graph},      {Message::attribute, 22, Message::sparse_tensor},
    {Message::sparse_tensor, 1, Message::tensor}, {Message::sparse_tensor, 2, Message::tensor},
};

// A varint takes up to 10 bytes.
constexpr size_t longest_kept_contents = most_folded_elements * 10;

bool holds_contents(Message message, uint64_t field)
{
    return message == Message::tensor && field >= 4 && field <= 11 && field != 8;
}

Message inner_message(Message outer, uint64_t field)
{
    for (const Nesting &nesting : nestings)
        if (nesting.outer == outer && nesting.field == field)
            return nesting.inner;
    return Message::other;
}

[[noreturn]] void refuse_damage()
{
    throw Refusal("this is not an ONNX model, or it is damaged or cut short; export or copy it "
                  "again, in ONNX's binary format");
}

std::string_view take_bytes(std::string_view &rest, uint64_t count)
{
    if (count > rest.size())
        refuse_damage();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
}

uint64_t take_varint(std::string_view &rest)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const auto byte = static_cast<uint8_t>(take_bytes(rest, 1)[0]);
        number |= uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80)
            return number;
    }
    refuse_damage();
}

void put_varint(std::string &out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        out += static_cast<char>(number | 0x80);
    out += static_cast<char>(number);
}

std::string_view take_payload(std::string_view &rest, uint64_t wire_type)
{
    switch (wire_type) {
    case varint:
        take_varint(rest);
        return {};
    case fixed64:
        return take_bytes(rest, 8);
    case fixed32:
        return take_bytes(rest, 4);
    case delimited:
        return take_bytes(rest, take_varint(rest));
    default:
        refuse_damage();
    }
}

std::string strip(std::string_view rest, Message message, int depth)
{
    if (depth > deepest_nesting + 1)
        throw Refusal("its graphs nest more than " + std::to_string(deepest_nesting) + " deep");
    std::string kept;
    while (!rest.empty()) {
        const char *start = rest.data();
        const uint64_t tag = take_varint(rest), field = tag >> 3, wire_type = tag & 7;
        if (field == 0)
            refuse_damage();
        const std::string_view payload = take_payload(rest, wire_type);
        const Message inner = inner_message(message, field);
        if (wire_type == delimited && inner != Message::other) {
            const std::string stripped = strip(payload, inner, depth + (inner == Message::graph));
            put_varint(kept, tag);
            put_varint(kept, stripped.size());
            kept += stripped;
        } else if (!holds_contents(message, field) || payload.size() <= longest_kept_contents) {
            kept.append(start, rest.data());
        }
    }
    return kept;
}

} // namespace

std::string strip_weights(std::string_view model)
{
    return strip(model, Message::model, 0);
}

} // namespace importer
