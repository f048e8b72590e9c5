// bench: in:u8[256] val:u64{256} val:u32 ret:u32
#define XXH_INLINE_ALL
#define XXH_VECTOR 0
#include <xxhash.h>

unsigned kernel(const void *d, size_t n, unsigned s) { return XXH32(d, n, s); }
