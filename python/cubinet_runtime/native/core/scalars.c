/* Converting a scalar to a parameter's type, where its value fits. */
#include "launch.h"

#include <math.h>

static bool integer_fits(const Value *value, bool is_signed, int bits) {
    uint64_t largest = UINT64_MAX >> (64 - bits + is_signed);
    if (value->integer.huge) return false;
    if (value->integer.negative) return is_signed && ~value->integer.bits <= largest;
    return value->integer.bits <= largest;
}

/* Round to the nearest 16-bit float with this many fraction bits, ties to even. Going through
 * float32 would round twice. Returns false if a finite number would become infinite. */
static bool round_to_16_bits(double number, int fraction_bits, uint64_t *result) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    uint64_t sign = bits >> 63 << 15, infinity = 0x7fffu >> fraction_bits << fraction_bits;
    if (!isfinite(number)) {
        *result = sign | infinity | (isnan(number) ? 1u << (fraction_bits - 1) : 0);
        return true;
    }
    int bias = (1 << (14 - fraction_bits)) - 1;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + bias;
    int shift = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    uint64_t magnitude = 0;
    if (shift <= 53) {
        uint64_t one = UINT64_C(1), significand = (bits & ((one << 52) - 1)) | one << 52;
        uint64_t rest = significand & ((one << shift) - 1), half = one << (shift - 1);
        magnitude = significand >> shift;
        magnitude += rest > half || (rest == half && magnitude & 1);
        /* The leading one adds the last unit of the exponent, as does a carry out of it. */
        if (exponent > 1) magnitude += (uint64_t)(exponent - 1) << fraction_bits;
    }
    *result = sign | magnitude;
    return magnitude < infinity;
}

static bool narrow(double number, int kind, int size, uint64_t *result) {
    if (size == 8) {
        memcpy(result, &number, sizeof number);
        return true;
    }
    if (size == 2) return round_to_16_bits(number, kind == NODE_BFLOAT ? 7 : 10, result);
    float single = (float)number;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    *result = bits;
    return !isinf(single) || isinf(number);
}

static bool as_real(const Value *value, double *real) {
    if (value->kind >= VALUE_FLOAT) {
        *real = value->number.real;
    } else if (!value->integer.huge) {
        uint64_t bits = value->integer.bits;
        *real = value->integer.negative ? (double)(int64_t)bits : (double)bits;
    } else {
        return isfinite(*real = value->integer.rounded);
    }
    return true;
}

/* The cost ranks signatures: the value's own type, then its own kind, then the widest type. */
int64_t convert_scalar(const Host *host, const Node *node, const Value *value, Slot *slot) {
    static const ValueKind kind_of[] = {
        [NODE_BOOL] = VALUE_BOOL,   [NODE_INT] = VALUE_INT,      [NODE_UINT] = VALUE_INT,
        [NODE_FLOAT] = VALUE_FLOAT, [NODE_BFLOAT] = VALUE_FLOAT, [NODE_COMPLEX] = VALUE_COMPLEX,
    };
    if (node->kind == NODE_TIME) {
        if (value->kind != VALUE_TIME) return WRONG_TYPE;
        slot->bits = value->integer.bits;
        return value->element == node->element ? 0 : host->convert_time(node, value, slot);
    }
    ValueKind wanted = kind_of[node->kind];
    if (value->kind > wanted && value->kind > VALUE_INT) return WRONG_TYPE;

    bool fits;
    double real;
    if (wanted <= VALUE_INT) {
        slot->bits = value->integer.bits;
        fits =
            integer_fits(value, node->kind == NODE_INT, wanted == VALUE_INT ? 8 * node->size : 1);
    } else if (wanted == VALUE_FLOAT) {
        fits = as_real(value, &real) && narrow(real, node->kind, node->size, &slot->bits);
    } else {
        double imag = value->kind == VALUE_COMPLEX ? value->number.imag : 0;
        fits = as_real(value, &real) && narrow(real, NODE_FLOAT, node->size / 2, &slot->bits) &&
               narrow(imag, NODE_FLOAT, node->size / 2, &slot->imag);
    }
    if (!fits) return OUT_OF_RANGE;
    if (value->element == node->element) return 0;
    int steps = wanted >= value->kind ? (int)(wanted - value->kind) : 4; /* 0 or 1 as a bool */
    return 32 * steps + 17 - node->size;
}
