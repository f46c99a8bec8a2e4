/* Prints the items that a server on this machine holds. An app would use TLS in place of plain TCP.
 *
 *   discover [-s STATE_FOLDER] [-p PROTOCOL] [-2 SECOND_PORT] PORT [ITEM...] */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include <arpa/inet.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>
#include <upsi.h>

struct server {
  uint16_t port;
  int socket;
};

static int open_socket(void* context, void** connection) {
  struct server* server = context;
  const struct sockaddr_in address = {.sin_family = AF_INET,
                                      .sin_port = htons(server->port),
                                      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  const struct timeval timeout = {.tv_sec = 60};
  const int on = 1;
  server->socket = socket(AF_INET, SOCK_STREAM, 0);
  if (server->socket < 0) return -1;
  if (setsockopt(server->socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) != 0 ||
      setsockopt(server->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) != 0 ||
      setsockopt(server->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0 ||
      connect(server->socket, (const struct sockaddr*)&address, sizeof(address)) != 0) {
    close(server->socket);
    return -1;
  }
  *connection = &server->socket;
  return 0;
}

static ptrdiff_t read_socket(void* connection, uint8_t* bytes, size_t size) {
  return recv(*(int*)connection, bytes, size, 0);
}

static ptrdiff_t write_socket(void* connection, const uint8_t* bytes, size_t size) {
  return send(*(int*)connection, bytes, size, MSG_NOSIGNAL);
}

static void close_socket(void* connection) { close(*(int*)connection); }

static upsi_transport transport_to(struct server* server) {
  return (upsi_transport){.struct_size = sizeof(upsi_transport),
                          .context = server,
                          .open = open_socket,
                          .read = read_socket,
                          .write = write_socket,
                          .close = close_socket};
}

static int usage(void) {
  fputs("usage: discover [-s STATE_FOLDER] [-p PROTOCOL] [-2 SECOND_PORT] PORT [ITEM...]\n",
        stderr);
  return 2;
}

/* Returns 0 if `text` is not a port. */
static uint16_t port_of(const char* text) {
  char* end = NULL;
  const long port = strtol(text, &end, 10);
  return *end == '\0' && port > 0 && port <= UINT16_MAX ? (uint16_t)port : 0;
}

static void print(const upsi_discovery* discovery, char** words) {
  for (size_t i = 0; i < discovery->count; ++i) {
    if (discovery->found[i]) puts(words[i]);
  }
  fprintf(stderr, "protocol: %s\n", discovery->terms->protocol);
  for (size_t i = 0; i < discovery->caveat_count; ++i) {
    fprintf(stderr, "caveat: %s\n", discovery->caveats[i]);
  }
  fprintf(stderr, "evaluated: %" PRIu64 "\n", discovery->evaluated);
}

int main(int argc, char** argv) {
  struct server first = {0}, second = {0};
  const upsi_transport to_first = transport_to(&first), to_second = transport_to(&second);
  upsi_options options = {.struct_size = sizeof(options), .server = &to_first};
  for (int option; (option = getopt(argc, argv, "s:p:2:")) != -1;) {
    if (option == 's') {
      options.state_folder = optarg;
    } else if (option == 'p') {
      options.protocol = optarg;
    } else if (option == '2' && port_of(optarg) != 0) {
      second.port = port_of(optarg);
      options.second_server = &to_second;
    } else {
      return usage();
    }
  }
  if (optind == argc || port_of(argv[optind]) == 0) return usage();
  first.port = port_of(argv[optind]);

  char** words = argv + optind + 1;
  const size_t count = (size_t)(argc - optind - 1);
  upsi_item* items = calloc(count + 1, sizeof(upsi_item));
  if (items == NULL) return 1;
  for (size_t i = 0; i < count; ++i) items[i] = (upsi_item){words[i], strlen(words[i])};

  upsi_discovery* discovery = NULL;
  upsi_error error;
  const upsi_status status = upsi_discover(&options, items, count, &discovery, &error);
  free(items);
  if (status != UPSI_OK) {
    fprintf(stderr, "%s: %s\n", upsi_status_name(status), error.message);
    return 1;
  }
  print(discovery, words);
  upsi_discovery_free(discovery);
  return 0;
}
