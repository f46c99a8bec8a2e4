/* Written against version 1 of the C ABI, and kept that way. It uses each part of it that the Rust
 * template does not. Its client knows the key. */

#include <stdlib.h>
#include <string.h>

#include "plugin/upsi_oprf.h"
#include "stir.h"

typedef struct {
  uint64_t rounds;
  upsi_block key, other;
} State;

static void* new_state(const uint64_t* settings, size_t n, const uint8_t* key, size_t key_size) {
  State* state = n == 1 ? calloc(1, sizeof(State)) : NULL;
  if (state) state->rounds = settings[0];
  if (state && key_size == sizeof(upsi_block)) memcpy(state->key, key, key_size);
  return state;
}

static void* new_client(const uint64_t* settings, size_t n) {
  return new_state(settings, n, NULL, 0);
}

static int evaluate(const void* prf, upsi_block* items, size_t count) {
  const State* state = prf;
  if (state->rounds == 9) return upsi_fail("nine rounds are too many");
  for (size_t i = 0; i < count; ++i) stir(state->key, state->rounds, items[i]);
  return 0;
}

static int server_base(void* server, upsi_session* session, size_t capacity) {
  State* state = server;
  upsi_block delta, rows[128];
  uint8_t id[32];
  (void)capacity;
  if (upsi_random(delta, sizeof(delta)) || upsi_ot_send(session, 1, delta, rows, id)) return -1;
  for (size_t i = 0; i < sizeof(delta); ++i)
    state->other[i] = (state->key[i] = rows[0][i]) ^ delta[i];
  return 0;
}

static int client_base(void* client, upsi_session* session, size_t capacity) {
  State* state = client;
  upsi_block rows[128];
  uint8_t id[32];
  (void)capacity;
  if (upsi_ot_receive(session, 1, &state->other, rows, id)) return -1;
  memcpy(state->key, rows[0], sizeof(upsi_block));
  return 0;
}

static int server_online(void* server, upsi_session* session) {
  State* state = server;
  uint8_t choices = 0;
  if (upsi_receive(session, &choices, 1, NULL)) return -1;
  if (choices & 1) memcpy(state->key, state->other, sizeof(upsi_block));
  return 0;
}

static int client_online(void* client, upsi_session* session, upsi_block* items, size_t count) {
  return upsi_send(session, ((State*)client)->other, 1) ? -1 : evaluate(client, items, count);
}

static int client_key(const void* server, upsi_bytes* key) {
  return upsi_append(key, ((const State*)server)->key, sizeof(upsi_block));
}

UPSI_REGISTER_OPRF(toy)

const upsi_oprf* toy(void) {
  static const upsi_parameter rounds = {"rounds", "of hashing", 2, 1, 9};
  static const upsi_oprf table = {UPSI_ABI,
                                  UPSI_NEEDS_OT | UPSI_CLIENT_KEY,
                                  "toy",
                                  "for tests",
                                  "It hides nothing.",
                                  &rounds,
                                  1,
                                  0,
                                  NULL,
                                  new_state,
                                  evaluate,
                                  free,
                                  new_state,
                                  server_base,
                                  server_online,
                                  client_key,
                                  free,
                                  new_client,
                                  client_base,
                                  client_online,
                                  free};
  return &table;
}
