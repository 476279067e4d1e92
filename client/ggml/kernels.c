#include "client/ggml/kernels.h"

/* An op that is not listed here, such as one of a later ggml, gets bytes of its own. */
static bool reads_before_writing(enum ggml_op op, int source)
{
    switch (op) {
    case GGML_OP_ADD:
    case GGML_OP_DIV:
    case GGML_OP_MUL:
    case GGML_OP_SILU_BACK:
    case GGML_OP_SOFT_MAX:
    case GGML_OP_SUB:
        return source < OVERWRITABLE_SOURCES;
    case GGML_OP_ADD1:
    case GGML_OP_ADD_ID:
    case GGML_OP_CLAMP:
    case GGML_OP_DIAG_MASK_INF:
    case GGML_OP_DIAG_MASK_ZERO:
    case GGML_OP_FILL:
    case GGML_OP_LOG:
    case GGML_OP_RMS_NORM:
    case GGML_OP_ROPE:
    case GGML_OP_ROPE_BACK:
    case GGML_OP_SCALE:
    case GGML_OP_SOFT_MAX_BACK:
    case GGML_OP_SQR:
    case GGML_OP_SQRT:
    case GGML_OP_UNARY:
        return source == 0;
    case GGML_OP_RMS_NORM_BACK:
        /* It copies the second source into the result, and reads the first after that. */
        return source == 1;
    default:
        return false;
    }
}

bool kernel_may_overwrite(const struct ggml_tensor *node, int source)
{
    const struct ggml_tensor *tensor = node->src[source];
    return tensor && reads_before_writing(node->op, source) && tensor->type == node->type &&
           ggml_are_same_shape(tensor, node) && ggml_are_same_stride(tensor, node);
}

bool kernel_may_fuse(const struct ggml_tensor *node, int source)
{
    return node->op == GGML_OP_MUL && kernel_may_overwrite(node, source) &&
           node->src[source]->op == GGML_OP_RMS_NORM;
}
