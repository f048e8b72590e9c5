// bench: out:u8[128] in:u8[64] in:u8[64] val:i32{64}
#define STBI_NO_SIMD
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

void kernel(stbi_uc *o, stbi_uc *a, stbi_uc *b, int w) { stbi__resample_row_hv_2(o, a, b, w, 2); }
