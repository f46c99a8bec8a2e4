#include "stir.h"

#include <string.h>

void stir(const upsi_block key, uint64_t rounds, upsi_block item) {
  uint8_t state[32];
  memcpy(state, key, 16);
  memcpy(state + 16, item, 16);
  while (rounds-- > 0) upsi_sha256(state, sizeof(state), state);
  memcpy(item, state, 16);
}
