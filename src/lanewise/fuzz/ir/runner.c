/* Runs generated programs under an emulator. Each request on stdin is answered with the result and the pages. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

enum { POINTERS = 4 };
typedef uint64_t Program(char *, char *, char *, char *, uint64_t, uint64_t);
extern Program *const programs[];

int main(void) {
    char *arena = mmap(0, (2 * POINTERS + 1) * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < POINTERS; i++)
        if (mprotect(arena + (2 * i + 1) * PAGE, PAGE, PROT_READ | PROT_WRITE)) return 1;

    struct { uint64_t program, pages, at[POINTERS], n, x; } r;
    while (fread(&r, sizeof r, 1, stdin)) {
        for (uint64_t i = 0; i < r.pages; i++)
            if (!fread(arena + (2 * i + 1) * PAGE, PAGE, 1, stdin)) return 1;
        uint64_t result = programs[r.program](arena + r.at[0], arena + r.at[1], arena + r.at[2], arena + r.at[3], r.n, r.x);
        fwrite(&result, sizeof result, 1, stdout);
        for (uint64_t i = 0; i < r.pages; i++) fwrite(arena + (2 * i + 1) * PAGE, PAGE, 1, stdout);
    }
    return 0;
}
