#include "stage.h"

#include <codec_api.h>

enum { WIDTH = 320, HEIGHT = 240, FRAMES = 8, STRIDE = WIDTH + 4 * FRAMES };
static uint8_t file[1 << 20], *scene[3], frames[FRAMES][3][HEIGHT][WIDTH];
static size_t size;

static void film(void) { /* the camera pans by parts of a pixel */
  for (int c = 0; c < 3; c++) scene[c] = photo(STRIDE, HEIGHT + 2 * FRAMES, 1);
  for (int i = 0; i < FRAMES; i++)
    for (int c = 0; c < 3; c++)
      for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
          int dx = i * (5 + y / 40) >> !!c, dy = i * (2 + x / 100) >> !!c, u = dx % 4, v = dy % 4;
          const uint8_t *p = scene[c] + (y + dy / 4) * STRIDE + x + dx / 4;
          frames[i][c][y][x] = ((p[0] * (4 - u) + p[1] * u) * (4 - v) + (p[STRIDE] * (4 - u) + p[STRIDE + 1] * u) * v) / 16;
        }
}

static void encode(EUsageType usage, ECOMPLEXITY_MODE complexity, bool denoise) {
  ISVCEncoder *encoder;
  SEncParamExt p;
  int quiet = WELS_LOG_QUIET;
  MUST(!WelsCreateSVCEncoder(&encoder));
  encoder->SetOption(ENCODER_OPTION_TRACE_LEVEL, &quiet), encoder->GetDefaultParams(&p);
  SSpatialLayerConfig &layer = p.sSpatialLayers[0];
  p.iUsageType = usage, p.iComplexityMode = complexity, p.bEnableDenoise = denoise, p.bEnableFrameSkip = false;
  p.iPicWidth = layer.iVideoWidth = WIDTH, p.iPicHeight = layer.iVideoHeight = HEIGHT;
  p.fMaxFrameRate = layer.fFrameRate = 25, p.iTargetBitrate = layer.iSpatialBitrate = 600000, p.iMultipleThreadIdc = 1;
  MUST(!encoder->InitializeExt(&p));
  size = 0;
  for (int i = 0; i < FRAMES; i++) {
    SSourcePicture picture = {videoFormatI420, {WIDTH, WIDTH, WIDTH}, {}, WIDTH, HEIGHT, i * 40};
    SFrameBSInfo coded = {};
    for (int c = 0; c < 3; c++) picture.pData[c] = frames[i][c][0];
    MUST(!encoder->EncodeFrame(&picture, &coded));
    memcpy(file + size, coded.sLayerInfo[0].pBsBuf, coded.iFrameSizeInBytes), size += coded.iFrameSizeInBytes;
  }
  encoder->Uninitialize(), WelsDestroySVCEncoder(encoder);
}

int main(int argc, char **argv) {
  film();
  STAGE("camera_fast", file, size, encode(CAMERA_VIDEO_REAL_TIME, LOW_COMPLEXITY, false));
  STAGE("camera_best", file, size, encode(CAMERA_VIDEO_REAL_TIME, HIGH_COMPLEXITY, true));
  STAGE("screen", file, size, encode(SCREEN_CONTENT_REAL_TIME, MEDIUM_COMPLEXITY, false));
}
