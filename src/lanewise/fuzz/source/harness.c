/* Calls generated C functions, and survives their faults. In a checked run it also follows each access.
 * BUFFERS, ROOM and STEPS are given on the command line. */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "checks.h"

enum { UNDEFINED = -1, QUIET_FLOAT = 22, QUIET_DOUBLE = 51, FLOAT_TAG = 16 };
typedef int64_t Caller(void *function, void **arrays, int64_t *scalars);

static sigjmp_buf escape;
static long steps;
static unsigned char effective_types[BUFFERS][ROOM]; /* 0 until a byte is accessed as more than a char */
_Alignas(64) unsigned char buffers[BUFFERS][ROOM];
unsigned char free_bits[BUFFERS][ROOM]; /* the signs and payloads of stored NaNs */
struct { int64_t low, high, is_written; } extents[BUFFERS];

static void stop(int reason) { siglongjmp(escape, reason); }

void count_step(void) {
    if (++steps > STEPS) stop(UNDEFINED);
}

static int is_nan(const void *value, int size) {
    return size == 4 ? __builtin_isnan(*(const float *)value) : __builtin_isnan(*(const double *)value);
}

void *touch(void *array, int64_t index, int size, int is_float, const void *stored) {
    int64_t start = (unsigned char *)array - buffers[0], buffer = start / ROOM;
    if (index < -ROOM || index > ROOM) stop(UNDEFINED);
    int64_t at = start % ROOM + index * size;
    if (at < 0 || at + size > ROOM) stop(UNDEFINED);
    if (at < extents[buffer].low) extents[buffer].low = at;
    if (at + size > extents[buffer].high) extents[buffer].high = at + size;

    unsigned char *place = &buffers[buffer][at], *types = &effective_types[buffer][at], *loose = &free_bits[buffer][at];
    int type = size + FLOAT_TAG * is_float, quiet = size == 4 ? QUIET_FLOAT : QUIET_DOUBLE;
    for (int i = 0; i < size; i++)
        if (size == 1 ? loose[i] || types[i] > FLOAT_TAG : !stored && types[i] && types[i] != type) stop(UNDEFINED);
    if (size > 1) memset(types, type, size);
    if (stored) {
        uint64_t bits = is_float && is_nan(stored, size) ? (1ull << (8 * size - 1)) | ((1ull << quiet) - 1) : 0;
        memcpy(loose, &bits, size);
        extents[buffer].is_written = 1;
    } else if (is_float && is_nan(place, size) && !(place[quiet / 8] >> quiet % 8 & 1)) {
        stop(UNDEFINED); /* a compiler need not make a signalling NaN quiet */
    }
    return place;
}

/* Before a checked run. The arrays point from `low` to `high`. */
void reset(int buffer, const void *data, int64_t low, int64_t high) {
    memcpy(buffers[buffer], data, ROOM);
    memset(effective_types[buffer], 0, ROOM);
    memset(free_bits[buffer], 0, ROOM);
    extents[buffer].low = low, extents[buffer].high = high, extents[buffer].is_written = 0;
}

/* Returns 0, UNDEFINED, or the signal that ended the call. */
int call(Caller *caller, void *function, void **arrays, int64_t *scalars, int64_t *result) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGVTALRM};
    struct sigaction ours = {.sa_handler = stop}, theirs[sizeof signals / sizeof *signals];
    for (unsigned i = 0; i < sizeof signals / sizeof *signals; i++) sigaction(signals[i], &ours, &theirs[i]);
    steps = 0;
    int reason = sigsetjmp(escape, 1);
    if (!reason) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 200000}, 0);
        *result = caller(function, arrays, scalars);
    }
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, 0);
    for (unsigned i = 0; i < sizeof signals / sizeof *signals; i++) sigaction(signals[i], &theirs[i], 0);
    return reason;
}
