#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A copy of `data` that touches an inaccessible page, at its end or at its start. */
__attribute__((optnone)) static unsigned char *fenced(long size, int at_end, int writable, const char *data) {
    long page = getpagesize(), whole = (size + page - 1) / page * page;
    unsigned char *start = (unsigned char *)mmap(0, whole + 2 * page, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    mprotect(start, whole, PROT_READ | PROT_WRITE);
    unsigned char *copy = memcpy(start + (at_end ? whole - size : 0), data, size);
    if (!writable) mprotect(start, whole, PROT_READ);
    return copy;
}

/* `free_bits` are the signs and payloads of NaNs. */
__attribute__((optnone)) static int differs(int number, unsigned char *got, long size, const char *want, const char *free_bits) {
    for (long i = 0; i < size; i++)
        if ((got[i] ^ want[i]) & ~(free_bits ? free_bits[i] : 0) & 255)
            return printf("byte %ld of buffer %d is %#x, not %#x\n", i, number, got[i], want[i] & 255), 1;
    return 0;
}
