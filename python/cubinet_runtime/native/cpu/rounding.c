/* Arithmetic and conversions under a rounding mode that the kernel names. */
#include <fenv.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "versions.h"

FIRST_VERSION(sqrt)

enum { NEAREST, TO_ZERO, DOWN, UP }; /* rn, rz, rd, ru */

/* The compiler assumes one mode throughout; volatile keeps the operation between the changes. */
#define ROUNDED(expression)                                                           \
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}; \
    int before = fegetround();                                                        \
    fesetround(modes[mode]);                                                          \
    volatile double result = (expression);                                            \
    fesetround(before);                                                               \
    return result;

typedef volatile double operand;

double cubinet_cpu_add_in(int64_t mode, operand a, operand b) { ROUNDED(a + b) }
double cubinet_cpu_sub_in(int64_t mode, operand a, operand b) { ROUNDED(a - b) }
double cubinet_cpu_mul_in(int64_t mode, operand a, operand b) { ROUNDED(a * b) }
double cubinet_cpu_div_in(int64_t mode, operand a, operand b) { ROUNDED(a / b) }
double cubinet_cpu_rcp_in(int64_t mode, operand a) { ROUNDED(1 / a) }
double cubinet_cpu_sqrt_in(int64_t mode, operand a) { ROUNDED(sqrt(a)) }
double cubinet_cpu_fma_in(int64_t mode, operand a, operand b, operand c) { ROUNDED(fma(a, b, c)) }
double cubinet_cpu_signed_in(int64_t mode, volatile int64_t a) { ROUNDED((double)a) }

/* Both halves convert exactly, so the sum is the only rounding. */
double cubinet_cpu_unsigned_in(int64_t mode, uint64_t a) {
    operand high = (double)(a >> 32) * 0x1p32, low = (double)(uint32_t)a;
    ROUNDED(high + low)
}

/* The bits of `x` in a narrower IEEE format: float32, float16 or bfloat16. */
int64_t cubinet_cpu_narrow(int64_t mode, double x, int64_t exponent_bits, int64_t fraction_bits) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bool negative = bits >> 63;
    int64_t top = INT64_C(1) << (exponent_bits + fraction_bits);
    int64_t sign = negative ? top : 0, infinity = top - (INT64_C(1) << fraction_bits);
    if (isnan(x)) return top - 1;
    if (isinf(x)) return sign | infinity;
    if (x == 0) return sign;

    /* Biased for the narrow format. A subnormal double is far below its range either way. */
    int64_t exponent = (int64_t)(bits >> 52 & 0x7ff) - 1023 + (1 << (exponent_bits - 1)) - 1;
    uint64_t significand = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    int64_t dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 63) dropped = 63;
    uint64_t kept = significand >> dropped, half = UINT64_C(1) << (dropped - 1);
    uint64_t rest = significand - (kept << dropped);

    bool away = mode == (negative ? DOWN : UP);
    kept += mode == NEAREST ? rest + (kept & 1) > half : away && rest != 0;
    /* The leading 1 of `kept`, and a carry out of it, add to the exponent. */
    int64_t magnitude = ((exponent < 1 ? 0 : exponent - 1) << fraction_bits) + (int64_t)kept;
    if (magnitude >= infinity) magnitude = mode == NEAREST || away ? infinity : infinity - 1;
    return sign | magnitude;
}
