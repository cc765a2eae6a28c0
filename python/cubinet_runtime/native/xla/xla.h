/* The handlers that XLA calls for a JAX op: a second host of the launch core.
 *
 * They run on XLA's threads, without the GIL, and share nothing that changes with the launches
 * that Python makes. Each kernel is a twin with its own plan and its own loaded images, and the
 * list of contexts is their own too. One mutex guards all of that.
 *
 * They call Python to load an image, to word an error, and to watch a debug=True kernel on a GPU.
 * No thread waits for the GIL while it holds the mutex. */
#ifndef CUBINET_XLA_H
#define CUBINET_XLA_H

#include "binding/binding.h"
#include "ffi.h"

/* The start of the attribute `call`, which ops/xla.py writes. The values follow it. */
typedef struct {
    int64_t key, signature;
    int64_t rank, explicit_grid, size[3], block[3], shared; /* a Config */
} Heading;

/* One call of a handler. */
typedef struct {
    Call call; /* holds no references; it lets the bridge load and word things as usual */
    const XlaFrame *frame;
    const int64_t *next, *end; /* what is left to read of `call` */
    XlaError *error;           /* the first */
} Request;

/* host.c. The mutex is held, except between enter_python and leave_python. */
extern const Host xla_host;
void lock_xla(void);
void unlock_xla(void);
Kernel *find_twin(int64_t key);
bool add_twin(int64_t key, Kernel *twin);
Status fail_with(Request *request, const char *message);
Status enter_python(Request *request, PyGILState_STATE *state);
Status leave_python(Request *request, PyGILState_STATE state); /* fails if Python has raised */

/* values.c */
Status read_values(Request *request, Value **values, int64_t count, const Value *parent);
COLD Status malformed(Request *request);

#endif
