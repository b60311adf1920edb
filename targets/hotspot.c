// A control loop of three tasks that look alike, one of which is far slower. Usage: hotspot [SECONDS]

#include "work.h"

enum { kFrameSize = 4096 };

static uint8_t frame[kFrameSize];

FRAME static void read_sensors(uint32_t cycle) {
  for (uint32_t i = 0; i < kFrameSize; ++i) frame[i] = (uint8_t)(cycle + i * i % 251);
}

FRAME static uint32_t checksum(const uint8_t* data, int size) {
  uint32_t crc = ~0U;
  for (int i = 0; i < size; ++i) {
    crc ^= data[i];
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ (0xedb88320U & -(crc & 1U));
  }
  return ~crc;
}

FRAME static uint32_t send_telemetry(void) { return checksum(frame, kFrameSize); }

FRAME static uint32_t update_display(void) {
  uint32_t level = 0;
  for (int i = 0; i < kFrameSize; ++i) level = (level * 7 + frame[i]) / 8;
  return level;
}

int main(int argc, char** argv) {
  volatile uint32_t result = 0;
  begin(argc > 1 ? argv[1] : NULL);
  for (uint32_t cycle = 0; !finished; ++cycle) {
    read_sensors(cycle);
    result += send_telemetry();
    result += update_display();
  }
  (void)result;
  return 0;
}
