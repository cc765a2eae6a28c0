/* The functions of CUDA's math library, in double precision: the float32 forms round these. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <math.h>
#include <stdint.h>

#include "versions.h"

#define UNARY(name)     \
    FIRST_VERSION(name) \
    double cubinet_cpu_##name(double x) { return name(x); }
#define BINARY(name)    \
    FIRST_VERSION(name) \
    double cubinet_cpu_##name(double x, double y) { return name(x, y); }
#define BESSEL(name)    \
    FIRST_VERSION(name) \
    double cubinet_cpu_##name(int64_t n, double x) { return n < 0 ? NAN : name((int)n, x); }

/* clang-format off */
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt)
UNARY(cos) UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp10) UNARY(exp2) UNARY(expm1)
UNARY(j0) UNARY(j1) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(logb)
UNARY(sin) UNARY(sinh) UNARY(tan) UNARY(tanh) UNARY(tgamma) UNARY(y0) UNARY(y1)
BINARY(atan2) BINARY(fdim) BINARY(fmod) BINARY(hypot) BINARY(nextafter) BINARY(pow)
BINARY(remainder) BESSEL(jn) BESSEL(yn)
FIRST_VERSION(lgamma_r) FIRST_VERSION(sqrt) FIRST_VERSION(ilogb) FIRST_VERSION(remquo)
/* clang-format on */

#define SQRT_PI (2 / M_2_SQRTPI)

enum { NEWTON_STEPS = 7 };

float cubinet_cpu_nextafterf(float x, float y) { return nextafterf(x, y); }

double cubinet_cpu_lgamma(double x) {
    int sign; /* lgamma would write it to a global */
    return lgamma_r(x, &sign);
}

int64_t cubinet_cpu_ilogb(double x) { return x == 0 || isnan(x) ? INT32_MIN : ilogb(x); }

double cubinet_cpu_ldexp(double x, int64_t exponent) { return ldexp(x, (int)exponent); }

double cubinet_cpu_frexp(double x, int *exponent) { return frexp(x, exponent); }

double cubinet_cpu_remquo(double x, double y, int *quotient) {
    *quotient = 0;
    double rest = remquo(x, y, quotient);
    *quotient %= 8; /* CUDA keeps three bits */
    return rest;
}

double cubinet_cpu_powi(double x, int64_t exponent) { return pow(x, (double)exponent); }

double cubinet_cpu_rsqrt(double x) { return 1 / sqrt(x); }

double cubinet_cpu_rcbrt(double x) { return 1 / cbrt(x); }

/* Reducing by the period is exact before the multiplication by pi, and not after it. */
double cubinet_cpu_sinpi(double x) {
    double turn = remainder(x, 2);
    double folded = fabs(turn) > 0.5 ? 1 - fabs(turn) : fabs(turn);
    return copysign(sin(M_PI * folded), folded == 0 ? x : turn);
}

double cubinet_cpu_cospi(double x) { return sin(M_PI * (0.5 - fabs(remainder(x, 2)))); }

/* exp(x^2) erfc(x) */
double cubinet_cpu_erfcx(double x) {
    if (x < -27) return INFINITY;
    if (x < 25) {
        double square = x * x;
        return exp(square) * (1 + fma(x, x, -square)) * erfc(x);
    }
    /* erfc would underflow, and the asymptotic series is now exact to rounding. */
    double sum = 1;
    for (int k = 8; k > 0; k--) sum = 1 - sum * (k - 0.5) / x / x;
    return sum / SQRT_PI / x;
}

/* The x with erf(x) = p, for |p| <= 1/2. */
static double invert_centre(double p) {
    double x = p * (SQRT_PI / 2);
    for (int step = 0; step < NEWTON_STEPS; step++) x -= (erf(x) - p) * exp(x * x) * (SQRT_PI / 2);
    return x;
}

/* The x with erfc(x) = q, for q <= 1/2. Its logarithm is nearly a parabola and never underflows. */
static double invert_tail(double q) {
    if (q == 0) return INFINITY;
    double target = log(q), x = sqrt(-target);
    for (int step = 0; step < NEWTON_STEPS; step++) {
        double scaled = cubinet_cpu_erfcx(x);
        x += (log(scaled) - x * x - target) * scaled * (SQRT_PI / 2);
    }
    return x;
}

double cubinet_cpu_erfinv(double p) {
    return copysign(fabs(p) <= 0.5 ? invert_centre(p) : invert_tail(1 - fabs(p)), p);
}

double cubinet_cpu_erfcinv(double q) {
    return q < 0.5 ? invert_tail(q) : cubinet_cpu_erfinv(1 - q);
}

double cubinet_cpu_normcdf(double x) {
    if (!(-40 < x && x < -1)) return erfc(-x * M_SQRT1_2) / 2;
    /* In the tail, erfc would magnify the rounding of its argument. erfcx does not. */
    double square = x * x;
    return cubinet_cpu_erfcx(-x * M_SQRT1_2) * (1 - fma(x, x, -square) / 2) * exp(-square / 2) / 2;
}

double cubinet_cpu_normcdfinv(double p) { return 0 - M_SQRT2 * cubinet_cpu_erfcinv(2 * p); }
