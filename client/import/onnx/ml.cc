// The shape rules of ai.onnx.ml, the operators of classical machine learning.
#include "client/import/onnx/rules.h"

#include <algorithm>

namespace importer
{
namespace
{

// The length of a list of any type, or 0 without one.
int64_t count_listed(const Call &call, std::string_view attribute)
{
    const Attribute *list = call.node.find(attribute);
    return list ? count_elements(list->literal.shape.value_or(Dims{0})) : 0;
}

// A vector is one sample.
int64_t count_samples(const Call &call)
{
    return call.shape(0).size() > 1 ? call.shape(0)[0] : 1;
}

Values infer_floats(const Call &call)
{
    return {{element::float32, call.shape(0)}};
}

Values infer_classifier(const Call &call)
{
    const int64_t names = count_listed(call, "classlabels_strings");
    int64_t scores = positive(
        std::max({names, count_listed(call, "classlabels_ints"),
                  count_listed(call, "classlabels_int64s"), count_listed(call, "intercepts")}));
    // Support vectors without probabilities give a score for each pair of classes.
    if (count_listed(call, "vectors_per_class") && !count_listed(call, "prob_a"))
        scores = std::max(scores, multiply(scores, scores - 1) / 2);
    return {{names ? element::string : element::int64, Dims{count_samples(call)}},
            {element::float32, Dims{count_samples(call), scores}}};
}

Values infer_regressor(const Call &call)
{
    const int64_t targets = call.node.whole("n_targets", call.node.whole("targets", 1));
    return {{call.node.op == "TreeEnsemble" ? call.value(0).type : element::float32,
             Dims{count_samples(call), positive(targets)}}};
}

Values infer_feature_extractor(const Call &call)
{
    Dims shape = call.shape(0);
    require(!shape.empty(), "its input needs an axis");
    shape.back() = count_elements(call.shape(1));
    if (shape.size() == 1)
        shape.insert(shape.begin(), 1);
    return call.result(shape);
}

Values infer_feature_vectorizer(const Call &call)
{
    int64_t features = 0;
    for (const int64_t count : call.node.wholes("inputdimensions"))
        features = add(features, positive(count));
    return {{element::float32, Dims{count_samples(call), positive(features)}}};
}

Values infer_one_hot_encoder(const Call &call)
{
    Dims shape = call.shape(0);
    shape.push_back(
        positive(std::max(count_listed(call, "cats_int64s"), count_listed(call, "cats_strings"))));
    return {{element::float32, shape}};
}

// Without a list of values, it turns strings into numbers and numbers into strings.
Values infer_mapping(const Call &call)
{
    for (const auto &[name, attribute] : call.node.attributes)
        if (name.rfind("values_", 0) == 0)
            return {{attribute.literal.type, call.shape(0)}};
    return {
        {call.value(0).type == element::string ? element::int64 : element::string, call.shape(0)}};
}

Values infer_maps(const Call & /*call*/)
{
    return {{element::container}};
}

} // namespace

const RuleTable ml_rules = {
    {" Binarizer Imputer ", infer_same},
    {" Normalizer Scaler ", infer_floats},
    {" LinearClassifier SVMClassifier TreeEnsembleClassifier ", infer_classifier},
    {" LinearRegressor SVMRegressor TreeEnsemble TreeEnsembleRegressor ", infer_regressor},
    {" ArrayFeatureExtractor ", infer_feature_extractor},
    {" FeatureVectorizer ", infer_feature_vectorizer},
    {" OneHotEncoder ", infer_one_hot_encoder},
    {" CategoryMapper LabelEncoder ", infer_mapping},
    {" ZipMap ", infer_maps},
};

} // namespace importer
