// The shape rules of pools, resampling, attention and signal operators.
#include "client/import/onnx/rules.h"

#include <algorithm>
#include <cmath>

namespace importer
{
namespace
{

// From this opset on, a window that would start in the right padding is dropped.
constexpr int64_t trimmed_pool_opset = 22;

double single(double number)
{
    return as_real(convert(number, element::float32));
}

int64_t scale_length(int64_t length, double scale)
{
    require(scale > 0, "a scale is not positive");
    // Runtimes multiply in single precision: 10 * 0.7f is 7 there, and just under 7 in double.
    const auto exact = static_cast<double>(length);
    return as_whole(std::max(exact * scale, single(single(exact) * scale)));
}

Dims keep_aspect_ratio(const Dims &from, const Dims &sizes, bool not_larger)
{
    std::vector<double> ratios;
    for (size_t i = 0; i < from.size(); i++)
        ratios.push_back(static_cast<double>(sizes[i]) / static_cast<double>(positive(from[i])));
    std::sort(ratios.begin(), ratios.end());
    const double ratio = not_larger ? ratios.front() : ratios.back();
    Dims kept;
    for (const int64_t length : from) {
        // A length that ends in a half may round either way in single precision.
        const auto exact = static_cast<double>(length);
        kept.push_back(
            as_whole(std::round(std::max(exact * ratio, single(exact * single(ratio))))));
    }
    return kept;
}

// The specification scales the region of interest, and ONNX Runtime the whole axis.
double widest_region(const Call &call, size_t axis, size_t count)
{
    if (call.node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize" ||
        !call.has(1) || count_elements(call.shape(1)) != static_cast<int64_t>(2 * count))
        return 1;
    const Numbers &region = call.contents(1);
    return std::max(as_real(region[count + axis]) - as_real(region[axis]), 1.0);
}

// The new lengths of the axes that have these lengths now.
Dims resize(const Call &call, const Dims &from)
{
    if (call.has(3) && count_elements(call.shape(3)) > 0) {
        Dims sizes = call.wholes(3);
        require(sizes.size() == from.size(), "it needs one size for each axis");
        require(*std::min_element(sizes.begin(), sizes.end()) >= 0, "a size is negative");
        const std::string policy = call.node.text("keep_aspect_ratio_policy", "stretch");
        return policy == "stretch" ? sizes : keep_aspect_ratio(from, sizes, policy == "not_larger");
    }
    const Attribute *listed = call.node.find("scales");
    const Numbers scales =
        listed ? listed->literal.contents.value_or(Numbers{}) : call.contents(call.has(2) ? 2 : 1);
    require(scales.size() == from.size(), "it needs one scale for each axis");
    Dims sizes;
    for (size_t i = 0; i < from.size(); i++)
        sizes.push_back(
            scale_length(from[i], as_real(scales[i]) * widest_region(call, i, from.size())));
    return sizes;
}

// Batch, heads, sequence and head size, from either of Attention's layouts.
Dims split_heads(const Call &call, size_t input, std::string_view heads_attribute)
{
    const Dims &shape = call.shape(input);
    if (shape.size() == 4)
        return shape;
    require(shape.size() == 3, "its inputs need 3 or 4 axes");
    const int64_t heads = positive(call.node.whole(heads_attribute, 0));
    return {shape[0], heads, shape[1], shape[2] / heads};
}

// The lengths that an Einsum's letters and its ellipsis stand for.
struct Labels {
    std::map<char, Dims> letters;
    std::map<char, int> uses;
    Dims ellipsis;
};

// In a term, a single '.' is the ellipsis.
void bind_term(Labels &labels, const std::string &term, const Dims &shape)
{
    const auto dots = static_cast<size_t>(std::count(term.begin(), term.end(), '.'));
    require(dots ? dots == 1 && term.size() <= shape.size() + 1 : term.size() == shape.size(),
            "its equation does not fit its inputs");
    auto dim = shape.begin();
    for (const char label : term) {
        if (label == '.') {
            const auto end = dim + static_cast<ptrdiff_t>(shape.size() + 1 - term.size());
            labels.ellipsis = broadcast(labels.ellipsis, {dim, end});
            dim = end;
        } else {
            labels.letters[label] = broadcast(labels.letters[label], {*dim++});
            labels.uses[label]++;
        }
    }
}

} // namespace

Values infer_pool(const Call &call)
{
    const Node &node = call.node;
    Dims shape = call.shape(0);
    const Dims kernel = node.wholes("kernel_shape");
    const size_t count = kernel.size();
    const Dims strides = node.wholes("strides", Dims(count, 1));
    const Dims dilations = node.wholes("dilations", Dims(count, 1));
    const Dims pads = node.wholes("pads", Dims(2 * count, 0));
    require(shape.size() == count + 2 && strides.size() == count && dilations.size() == count &&
                pads.size() == 2 * count,
            "its kernel_shape, strides, dilations or pads do not fit its input");
    const bool keeps_size = node.text("auto_pad", "").rfind("SAME", 0) == 0;
    const bool rounds_up = node.whole("ceil_mode", 0);
    Dims trimmed = shape;
    for (size_t i = 0; i < count; i++) {
        const int64_t length = shape[i + 2], stride = positive(strides[i]);
        if (keeps_size) {
            trimmed[i + 2] = shape[i + 2] = divide_up(length, stride);
            continue;
        }
        const int64_t window = add(multiply(positive(kernel[i]) - 1, positive(dilations[i])), 1);
        const int64_t slack = subtract(add(length, add(pads[i], pads[count + i])), window);
        const int64_t last = rounds_up ? divide_up(slack, stride) : slack / stride;
        const bool starts_in_padding = rounds_up && multiply(last, stride) >= add(length, pads[i]);
        shape[i + 2] = add(last, 1);
        trimmed[i + 2] = add(last, !starts_in_padding);
        require(trimmed[i + 2] >= 0, "its kernel is larger than its input");
    }
    if (node.opset >= trimmed_pool_opset)
        shape = trimmed;
    return {{call.value(0).type, shape, {}, trimmed}, {element::int64, shape, {}, trimmed}};
}

// libonnx stops halfway through the shape if output_shape crops, or lists every axis.
Values infer_conv_transpose(const Call &call)
{
    const Node &node = call.node;
    const Dims &from = call.shape(0), &weights = call.shape(1);
    require(from.size() > 2 && from.size() == weights.size(),
            "its input and its weights need the same number of axes, at least 3");
    const size_t count = from.size() - 2;
    Dims shape = {from[0], multiply(weights[1], positive(node.whole("group", 1)))};
    if (const Dims asked = node.wholes("output_shape"); !asked.empty()) {
        require(asked.size() == count || asked.size() == from.size(),
                "its output_shape does not fit its input");
        for (size_t i = asked.size() - count; i < asked.size(); i++)
            shape.push_back(positive(asked[i]));
        return call.result(shape);
    }
    const Dims kernel = node.wholes("kernel_shape", {weights.begin() + 2, weights.end()});
    const Dims strides = node.wholes("strides", Dims(count, 1));
    const Dims dilations = node.wholes("dilations", Dims(count, 1));
    const Dims extra = node.wholes("output_padding", Dims(count, 0));
    const Dims pads = node.wholes("pads", Dims(2 * count, 0));
    require(kernel.size() == count && strides.size() == count && dilations.size() == count &&
                extra.size() == count && pads.size() == 2 * count,
            "its kernel_shape, strides, dilations or pads do not fit its input");
    Dims unfilled = shape;
    const std::string padding = node.text("auto_pad", "");
    for (size_t i = 0; i < count; i++) {
        const int64_t length = from[i + 2], stride = positive(strides[i]);
        const int64_t window = add(multiply(positive(kernel[i]) - 1, positive(dilations[i])), 1);
        const int64_t whole = add(multiply(length - 1, stride), add(window, extra[i]));
        const int64_t cut = padding == "VALID" ? 0 : add(pads[i], pads[count + i]);
        const bool keeps_size = padding.rfind("SAME", 0) == 0;
        shape.push_back(keeps_size ? multiply(length, stride) : subtract(whole, cut));
        require(shape.back() >= 0, "an axis would have a negative length");
        // ONNX Runtime does not fill up what a kernel shorter than its stride leaves out.
        unfilled.push_back(keeps_size ? std::clamp<int64_t>(whole, 0, shape.back()) : shape.back());
    }
    return {{call.value(0).type, shape, {}, unfilled}};
}

Values infer_layer_normalization(const Call &call)
{
    Dims reduced = call.shape(0);
    const size_t axis = to_axis(call.node.whole("axis", -1), reduced.size());
    std::fill(reduced.begin() + static_cast<ptrdiff_t>(axis), reduced.end(), 1);
    // ONNX Runtime gives the result the type of the scale.
    const int input = call.value(0).type, scale = call.value(1).type;
    const int type = element_bits(scale) > element_bits(input) ? scale : input;
    const bool is_precise = call.node.whole("stash_type", 0) == element::float64;
    const Value statistic = {is_precise ? element::float64 : element::float32, reduced};
    return {{type, call.shape(0)}, statistic, statistic};
}

Values infer_resize(const Call &call)
{
    Dims shape = call.shape(0), from;
    const Dims axes = call.node.wholes("axes", first_axes(shape.size()));
    for (const int64_t axis : axes)
        from.push_back(shape[to_axis(axis, shape.size())]);
    Dims sizes;
    try {
        sizes = resize(call, from);
    } catch (const NeedsContents &) {
        sizes.assign(axes.size(), unknown_dim);
    }
    for (size_t i = 0; i < axes.size(); i++)
        shape[to_axis(axes[i], shape.size())] = sizes[i];
    return call.result(shape);
}

Values infer_grid_sample(const Call &call)
{
    Dims shape = call.shape(0);
    const Dims &grid = call.shape(1);
    require(shape.size() > 2 && grid.size() == shape.size(), "its grid does not fit its input");
    std::copy(grid.begin() + 1, grid.end() - 1, shape.begin() + 2);
    return call.result(shape);
}

Values infer_affine_grid(const Call &call)
{
    Dims shape = call.wholes(1);
    require(shape.size() == 4 || shape.size() == 5, "its size needs 4 or 5 numbers");
    shape.erase(shape.begin() + 1);
    shape.push_back(static_cast<int64_t>(shape.size()) - 1);
    return call.result(shape);
}

Values infer_col2im(const Call &call)
{
    const Dims &columns = call.shape(0);
    require(columns.size() == 3, "its input needs 3 axes");
    Dims shape = call.wholes(1);
    shape.insert(shape.begin(),
                 {columns[0], columns[1] / positive(count_elements(call.wholes(2)))});
    return call.result(shape);
}

Values infer_attention(const Call &call)
{
    const Dims query = split_heads(call, 0, "q_num_heads");
    Dims key = split_heads(call, 1, "kv_num_heads"), value = split_heads(call, 2, "kv_num_heads");
    if (call.has(4))
        key[2] = value[2] = add(key[2], split_heads(call, 4, "kv_num_heads")[2]);
    const Dims result = call.shape(0).size() == 4
                            ? Dims{query[0], query[1], query[2], value[3]}
                            : Dims{query[0], query[2], multiply(query[1], value[3])};
    const int type = call.value(0).type;
    return {{type, result},
            {type, key},
            {call.value(2).type, value},
            {type, Dims{query[0], query[1], query[2], key[2]}}};
}

Values infer_einsum(const Call &call)
{
    std::vector<std::string> terms(1);
    bool names_result = false;
    for (const char c : call.node.text("equation", "")) {
        names_result |= c == '>';
        if (c == ',' || c == '>')
            terms.emplace_back();
        else if (c != ' ' && c != '-' &&
                 (c != '.' || terms.back().empty() || terms.back().back() != '.'))
            terms.back() += c;
    }
    require(terms.size() == call.inputs.size() + names_result, "it needs one term for each input");
    Labels labels;
    for (size_t i = 0; i < call.inputs.size(); i++)
        bind_term(labels, terms[i], call.shape(i));
    if (!names_result) {
        terms.emplace_back(".");
        for (const auto &[letter, uses] : labels.uses)
            if (uses == 1)
                terms.back() += letter;
    }
    Dims shape;
    for (const char label : terms.back()) {
        require(label == '.' || labels.letters.count(label), "its result has an unknown letter");
        const Dims &dims = label == '.' ? labels.ellipsis : labels.letters[label];
        shape.insert(shape.end(), dims.begin(), dims.end());
    }
    return call.result(shape);
}

Values infer_dft(const Call &call)
{
    Dims shape = call.shape(0);
    const int64_t fallback = call.node.opset < 20 ? call.node.whole("axis", 1) : -2;
    int64_t &length =
        shape[to_axis(call.has(2) ? as_whole(call.scalar(2)) : fallback, shape.size())];
    const bool is_onesided = call.node.whole("onesided", 0);
    const bool gives_reals = is_onesided && call.node.whole("inverse", 0);
    const int64_t points = call.has(1) ? positive(as_whole(call.scalar(1))) : length;
    length = is_onesided ? points / 2 + 1 : points;
    shape.back() = 2;
    if (!gives_reals)
        return call.result(shape);
    // ONNX Runtime 1.26 gives half a spectrum here too, which can be larger than the signal.
    const Dims spectrum = shape;
    length = call.has(1) ? points : multiply(positive(points) - 1, 2);
    shape.back() = 1;
    return {{call.value(0).type, shape, {}, spectrum}};
}

Values infer_stft(const Call &call)
{
    const Dims &signal = call.shape(0);
    require(signal.size() >= 2, "its signal needs a batch and a length");
    const int64_t frame =
        positive(call.has(3) ? as_whole(call.scalar(3)) : count_elements(call.shape(2)));
    require(frame <= signal[1], "its frame is longer than its signal");
    const int64_t frames = (signal[1] - frame) / positive(as_whole(call.scalar(1))) + 1;
    const int64_t bins = call.node.whole("onesided", 1) ? frame / 2 + 1 : frame;
    return call.result({signal[0], frames, bins, 2});
}

} // namespace importer
