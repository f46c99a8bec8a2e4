/* libupsi: the client of `upsi serve`, for apps. It finds out which of the app's items are in a
 * server's set, and the server does not learn the items. See docs/guides/library.md. Nothing in it
 * has been audited.
 *
 * These rules hold for every function, unless its comment says otherwise.
 *
 * Ownership: the library reads your arguments only during the call, and keeps no pointer to them.
 * Strings end with a zero byte. A pointer may be NULL only where its comment says so.
 *
 * Threads: the library needs no initialisation, and any number of calls may run at once, from any
 * threads. A call blocks until it is done. To cancel a call, make a callback fail.
 *
 * Failures: a function returns UPSI_OK, or another status with a message in `error`. `error` may be
 * NULL. After a failure there is nothing to free, every connection that the call opened is closed,
 * the state folder is valid, and the call may be repeated. The folder also stays valid if the
 * process is killed.
 *
 * The process: the library opens no socket, sets no signal handler, reads no environment variable
 * and prints nothing. Its first call initialises libsodium and OpenSSL's libcrypto, which reads its
 * own configuration. A call may start helper threads, which then sleep until the calling thread
 * ends. So the child of a fork() must not call the library if its parent has.
 *
 * Later versions: they may add statuses, and fields at the end of a struct. Treat an unknown status
 * as a failure. Zero a struct that has `struct_size`, and set that field to the struct's sizeof.
 * Zero then gives each new field its default, and an older library refuses a field that it does not
 * know unless the field is zero. */
#ifndef UPSI_H_
#define UPSI_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Statuses and messages. */

typedef enum upsi_status {
  UPSI_OK = 0,

  /* An argument breaks a rule of this header. No callback has run, and no file was touched. */
  UPSI_INVALID_ARGUMENT = 1,
  /* The state folder cannot be made or read, is damaged, or holds the state of another
   * protocol. Or the options do not suit the server, as when it needs a second server. */
  UPSI_UNUSABLE = 2,
  /* Another call or process holds the state folder. Try again when it is done. */
  UPSI_FOLDER_IN_USE = 3,
  /* A callback failed, or a connection ended early. Try again later. */
  UPSI_TRANSPORT_FAILED = 4,
  /* A server reported a failure, or sent something that the protocol does not allow. */
  UPSI_PROTOCOL_FAILED = 5,
  /* Any other failure, such as a lack of memory or threads. */
  UPSI_SYSTEM_FAILED = 6,

  /* The rest are refusals. They come before anything that depends on an item's content is sent. */

  /* The server is at a limit, or is serving this client on another connection. Try again later. */
  UPSI_SERVER_BUSY = 16,
  /* There are more items than the server takes in one discovery. */
  UPSI_TOO_MANY_ITEMS = 17,
  /* The server has a list of clients that lacks this one, or has no room for another account. */
  UPSI_NOT_ADMITTED = 18,
  /* The new items exceed what is left of this client's query limit. */
  UPSI_OVER_QUOTA = 19,
  /* Too many of this client's base phases have failed. Only the server's operator can lift that. */
  UPSI_BARRED = 20,
  /* The state folder is an old copy, or belongs to another key of the server. Remove `discovery` in
     the folder, which keeps the client's name. */
  UPSI_STALE_STATE = 21,
  /* The client refuses the server's protocol: see `protocol` and `memory_bytes` in upsi_options. */
  UPSI_UNSAFE_PROTOCOL = 22
} upsi_status;

/* upsi_status_name returns a status's name, such as "UPSI_OVER_QUOTA", or "unknown". The string is
 * static. It cannot fail. */
const char* upsi_status_name(int status);

#define UPSI_MESSAGE_SIZE 512

/* `message` is one line of English for a log, cut to fit, and is empty after UPSI_OK. It holds no
 * item and no control character of ASCII. It may quote a path or a server, so it may be invalid
 * UTF-8. This struct never grows. */
typedef struct upsi_error {
  char message[UPSI_MESSAGE_SIZE];
} upsi_error;

/* Transports. */

/* A upsi_transport opens a reliable, ordered stream of bytes to the port of `upsi serve`. The
 * library neither encrypts the stream nor authenticates the server, so use TLS and check the host
 * name, unless the link is private. The library has no time-out: the callbacks must have their own.
 *
 * All four callbacks are required. They must return normally, without an exception or a longjmp.
 * `open` and `close` run on the calling thread. `read` and `write` may run on a helper thread, and
 * at the same time as those of the other server's connection. The callbacks of one connection never
 * overlap, and none runs after the call has returned. */
typedef struct upsi_transport {
  size_t struct_size;
  /* For `open`. It may be NULL. */
  void* context;
  /* Connects, sets `*connection` to any value for the other callbacks, and returns 0. Any other
   * result is a failure, and `close` is then not called. It runs at most once in a call. */
  int (*open)(void* context, void** connection);
  /* Waits for at least one byte, stores at most `size` bytes, and returns their number. Returns 0
   * at the end of the stream, and a negative number on failure. `size` is never 0. */
  ptrdiff_t (*read)(void* connection, uint8_t* bytes, size_t size);
  /* Sends from 1 to `size` bytes and returns their number, or a negative number on failure. It must
   * not hold bytes back in a buffer. `size` is never 0. On a socket, use MSG_NOSIGNAL. */
  ptrdiff_t (*write)(void* connection, const uint8_t* bytes, size_t size);
  /* Runs exactly once for each `open` that succeeded. */
  void (*close)(void* connection);
} upsi_transport;

/* A server's terms. */

/* What a server says of itself. Only the library allocates this struct. */
typedef struct upsi_terms {
  /* All parts and parameters, on one line. This is the form that upsi_options.protocol takes. */
  const char* protocol;
  /* How the server read its items: "text", "exact" or "phone". Give yours the same form. */
  const char* item_kind;
  /* The most items in one discovery. */
  uint64_t most_items;
  /* 1 if a discovery needs upsi_options.second_server, and otherwise 0. */
  int has_two_servers;
} upsi_terms;

/* upsi_ask_terms connects to `server`, and tells it nothing about the client. It sets `*terms` to a
 * new object, which you release with upsi_terms_free. On failure it sets `*terms` to NULL. */
upsi_status upsi_ask_terms(const upsi_transport* server, upsi_terms** terms, upsi_error* error);

/* upsi_terms_free releases a result of upsi_ask_terms and its strings. `terms` may be NULL. */
void upsi_terms_free(upsi_terms* terms);

/* Discovery. */

#define UPSI_MOST_THREADS 256

typedef struct upsi_options {
  size_t struct_size;
  const upsi_transport* server;
  /* May be NULL. It is opened only for a lookup with two servers, which hides the items only if the
   * two do not collude. */
  const upsi_transport* second_server;
  /* A folder for the client's secret, the server's filter, and the items' hashes and values. With
   * it, a later discovery pays only for new items and for the server's changes, if the protocol
   * can keep state (docs/protocols/state.md). The library makes the folder, but not its parent.
   * Use it for one server, keep it as secret as the items, and exclude it from backups. If NULL,
   * each discovery is the first of a client without a name. */
  const char* state_folder;
  /* The only protocol that the client takes, as upsi_terms.protocol gives it. The client takes it
   * even if it is unsafe, so pin a text that you have chosen, and not one that a server has just
   * sent. If NULL, the client takes any protocol that hides its items and their PRF values from the
   * servers with at least 100 bits of security. */
  const char* protocol;
  /* The client refuses a protocol that is expected to need more memory. 0 means 4 GiB. */
  uint64_t memory_bytes;
  /* The threads that compute, at most UPSI_MOST_THREADS. 0 means 1. */
  size_t threads;
} upsi_options;

/* An item is any `size` bytes. `bytes` may be NULL if `size` is 0. This struct never grows. */
typedef struct upsi_item {
  const void* bytes;
  size_t size;
} upsi_item;

/* The result of a discovery. Only the library allocates this struct. */
typedef struct upsi_discovery {
  /* For each of the `count` items, in their order: 1 if the server's set holds it, and otherwise 0.
   * A 1 is wrong with the false-positive rate of the server's filter. */
  const uint8_t* found;
  size_t count;
  /* The distinct items that were new, and so count against the client's query limit. */
  uint64_t evaluated;
  /* The bytes that went through the callbacks, for all servers. */
  uint64_t sent_bytes;
  uint64_t received_bytes;
  /* The first server's terms. They are part of this object: do not pass them to upsi_terms_free. */
  const upsi_terms* terms;
  /* `caveat_count` sentences on the limits of the protocol's security. */
  const char* const* caveats;
  size_t caveat_count;
} upsi_discovery;

/* upsi_discover finds out which of the `count` items the server's set holds. Items are compared
 * byte for byte, and an item may occur more than once. Pass all items in every call, and not only
 * the new ones. `items` may be NULL if `count` is 0. The library copies the items during the call.
 *
 * It sets `*discovery` to a new object, which you release with upsi_discovery_free. On failure it
 * sets `*discovery` to NULL. If a failure is not a refusal, the new items may have been counted
 * against the query limit.
 *
 * Of two calls at once with the same state folder, one fails with UPSI_FOLDER_IN_USE. */
upsi_status upsi_discover(const upsi_options* options, const upsi_item* items, size_t count,
                          upsi_discovery** discovery, upsi_error* error);

/* upsi_discovery_free releases a result of upsi_discover and all that it points to. `discovery` may
 * be NULL. */
void upsi_discovery_free(upsi_discovery* discovery);

/* The client's name. */

#define UPSI_NAME_SIZE 33

/* upsi_client_name writes the name by which a server knows the client with this state folder: 32
 * hexadecimal digits and a zero byte. The name is not secret, and an operator can use it to admit
 * the client. The call makes the folder and the client's secret if they are missing, and holds the
 * folder as upsi_discover does. On failure `name` is the empty string. */
upsi_status upsi_client_name(const char* state_folder, char name[UPSI_NAME_SIZE],
                             upsi_error* error);

#ifdef __cplusplus
}
#endif

#endif /* UPSI_H_ */
