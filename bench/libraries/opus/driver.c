#include "stage.h"

#include <opus.h>

enum { RATE = 48000, FRAME = 960, PACKETS = 40, LONGEST = 600 };
static uint8_t packets[PACKETS][LONGEST];
static int sizes[PACKETS];
static float out[2 * FRAME * PACKETS];

static void encode(const float *samples, int channels, int application, int bitrate) {
  OpusEncoder *e = opus_encoder_create(RATE, channels, application, NULL);
  opus_encoder_ctl(e, OPUS_SET_BITRATE(bitrate));
  if (application == OPUS_APPLICATION_VOIP) opus_encoder_ctl(e, OPUS_SET_SIGNAL(OPUS_SIGNAL_VOICE));
  for (int i = 0; i < PACKETS; i++)
    MUST((sizes[i] = opus_encode_float(e, samples + i * FRAME * channels, FRAME, packets[i], LONGEST)) > 0);
  opus_encoder_destroy(e);
}

static void decode(int channels) {
  OpusDecoder *d = opus_decoder_create(RATE, channels, NULL);
  for (int i = 0; i < PACKETS; i++)
    MUST(opus_decode_float(d, packets[i], sizes[i], out + i * FRAME * channels, FRAME, 0) == FRAME);
  opus_decoder_destroy(d);
}

int main(int argc, char **argv) {
  float *stereo = music(FRAME * PACKETS, 2, RATE), *mono = music(FRAME * PACKETS, 1, RATE);
  STAGE("music_encode", packets, sizeof packets, encode(stereo, 2, OPUS_APPLICATION_AUDIO, 128000));
  STAGE("music_decode", out, sizeof out, decode(2));
  STAGE("voice_encode", packets, sizeof packets, encode(mono, 1, OPUS_APPLICATION_VOIP, 16000));
  STAGE("voice_decode", out, sizeof out, decode(1));
}
