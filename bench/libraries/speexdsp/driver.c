#include "stage.h"

#include <speex/speex_echo.h>
#include <speex/speex_preprocess.h>
#include <speex/speex_resampler.h>

enum { RATE = 16000, FRAME = 320, SAMPLES = 100 * FRAME };
static int16_t far[SAMPLES], near[SAMPLES], out[3 * SAMPLES];

static void resample(int to, int quality) {
  SpeexResamplerState *state = speex_resampler_init(1, RATE, to, quality, NULL);
  uint32_t taken = SAMPLES, room = 3 * SAMPLES;
  MUST(!speex_resampler_process_int(state, 0, far, &taken, out, &room));
  speex_resampler_destroy(state);
}

static void cancel_echo(void) {
  SpeexEchoState *state = speex_echo_state_init(FRAME, 8 * FRAME);
  for (int at = 0; at < SAMPLES; at += FRAME) speex_echo_cancellation(state, near + at, far + at, out + at);
  speex_echo_state_destroy(state);
}

static void denoise(void) {
  SpeexPreprocessState *state = speex_preprocess_state_init(FRAME, RATE);
  memcpy(out, near, sizeof near);
  for (int at = 0; at < SAMPLES; at += FRAME) speex_preprocess_run(state, out + at);
  speex_preprocess_state_destroy(state);
}

int main(int argc, char **argv) {
  float *sound = music(SAMPLES, 1, RATE);
  for (int i = 0; i < SAMPLES; i++) far[i] = 20000 * sound[i], near[i] = (i < 700 ? 0 : far[i - 700] / 3) + 200 * noise();
  STAGE("resample_48000", out, sizeof out, resample(48000, 5));
  STAGE("resample_44100", out, sizeof out, resample(44100, 4));
  STAGE("echo", out, sizeof far, cancel_echo());
  STAGE("denoise", out, sizeof far, denoise());
}
