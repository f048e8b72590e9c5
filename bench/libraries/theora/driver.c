#include "stage.h"

#include <theora/theoradec.h>
#include <theora/theoraenc.h>

enum { WIDTH = 320, HEIGHT = 240, FRAMES = 8, STRIDE = WIDTH + 4 * FRAMES };
static uint8_t file[1 << 20], out[FRAMES][HEIGHT][WIDTH], *planes[3];
static ogg_packet packets[3 + FRAMES];
static size_t size;

static void keep(ogg_packet *packet) {
  packet->packet = memcpy(file + size, packet->packet, packet->bytes);
  size += packet->bytes;
}

static void encode(void) {
  th_info info;
  th_comment comment;
  th_info_init(&info), th_comment_init(&comment);
  info.frame_width = info.pic_width = WIDTH, info.frame_height = info.pic_height = HEIGHT;
  info.fps_numerator = 25, info.fps_denominator = 1, info.quality = 40;
  th_enc_ctx *e = th_encode_alloc(&info);
  size = 0;
  for (int i = 0; i < 3; i++) MUST(th_encode_flushheader(e, &comment, packets + i) > 0), keep(packets + i);
  for (int i = 0; i < FRAMES; i++) { /* the camera pans */
    th_ycbcr_buffer frame;
    for (int c = 0; c < 3; c++)
      frame[c] = (th_img_plane){WIDTH >> !!c, HEIGHT >> !!c, STRIDE, planes[c] + (i * 3 >> !!c) + (i >> !!c) * STRIDE};
    MUST(!th_encode_ycbcr_in(e, frame) && th_encode_packetout(e, i == FRAMES - 1, packets + 3 + i) > 0);
    keep(packets + 3 + i);
  }
  th_encode_free(e);
}

static void decode(void) {
  th_info info;
  th_comment comment;
  th_setup_info *setup = NULL;
  th_info_init(&info), th_comment_init(&comment);
  for (int i = 0; i < 3; i++) MUST(th_decode_headerin(&info, &comment, &setup, packets + i) > 0);
  th_dec_ctx *d = th_decode_alloc(&info, setup);
  for (int i = 0; i < FRAMES; i++) {
    th_ycbcr_buffer frame;
    MUST(th_decode_packetin(d, packets + 3 + i, NULL) >= 0 && !th_decode_ycbcr_out(d, frame));
    for (int y = 0; y < HEIGHT; y++) memcpy(out[i][y], frame[0].data + y * frame[0].stride, WIDTH);
  }
  th_decode_free(d), th_setup_free(setup), th_comment_clear(&comment);
}

int main(int argc, char **argv) {
  for (int c = 0; c < 3; c++) planes[c] = photo(STRIDE, HEIGHT + FRAMES, 1);
  STAGE("encode", file, size, encode());
  STAGE("decode", out, sizeof out, decode());
}
