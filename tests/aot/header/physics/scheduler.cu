// Calls the Python device functions. Each kernel stores 0, or the line of the check that failed.
#include "kernels.h"

#define CHECK(condition)         \
    if (!(condition)) {          \
        *failed_line = __LINE__; \
        return;                  \
    }

// Link-time optimisation can work all of this out, so it is checked even with no GPU.
extern "C" __global__ void check_arguments(int *failed_line) {
    move_particle_t particle = {};
    particle.alive = true;
    particle.position[2] = 1.5;
    particle.energie = 8;
    CHECK(move(&particle, 2.0));
    CHECK(particle.position[2] == 3.5 && particle.energie == 4 && particle.class_ == -1);

    double_weight_bank_t bank[2] = {};
    bank[0].weight = 1.25;
    bank[1].weight = 2.25;
    double_weight(bank, 2, -1);
    CHECK(bank[0].weight == 1.25 && bank[1].weight == 4.5);

    CHECK(negate(3) == -3);
    CHECK(add_all(true, -2, 60000, -7, 1ull << 40, 9.5f) == (1ll << 40) + 60001);
    CHECK(other_event(physics_Event_CAPTURE) == physics_Event_FISSION);

    const int six[] = {0, 1, 2, 3, 4, 5};
    CHECK(corners(six, 2, 3, six, 2, 3) == 3 + 40 + 600 + 8000);

    int out[2] = {};
    store(out, -5, 1.0f, 20.0f, 3, true);
    CHECK(out[1] == 18);
    store(out, -5, 1.0f, 20.0f, 0, false);
    CHECK(out[1] == 115);
    *failed_line = 0;
}

extern "C" __global__ void check_results(int *failed_line) {
    CHECK(choose(false, 0x3c00, 0xc000) == 0xc000); // 1.0 and -2.0 as float16
    const int six[] = {0, 1, 2, 3, 4, 5};
    CHECK(last(six, 2, 2, 4, 16) == 5);
    cubinet_complex128 z = square(1, 2);
    CHECK(z.real == -3 && z.imag == 4);
    split_result_t parts = split(-2.0);
    CHECK(parts.item0 && parts.item1 == -2 && parts.item2.item1 == -2.0);
    CHECK(fabs(parts.item2.item0 - 0.1353352832366127) < 1e-15);
    *failed_line = 0;
}
