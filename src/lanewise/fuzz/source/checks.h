/* What the checked spelling of a C program uses. harness.c defines it. */
#include <stdint.h>

void *touch(void *array, int64_t index, int size, int is_float, const void *stored);
void count_step(void);

#define IS_FLOAT(array) _Generic(*array, float: 1, double: 1, default: 0)
#define ELEMENT(array, index, stored) *(typeof(*array) *)touch(array, index, sizeof *array, IS_FLOAT(array), stored)
#define LOAD(array, index) (ELEMENT(array, index, 0))
#define STORE(array, index, value) ({ typeof(*array) stored = value; ELEMENT(array, index, &stored) = stored; })
#define STEP count_step()
