#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "floors.h"

enum { message_bytes = 8, window = 64 };

static int connect_pair(void) {
  struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr* address = (struct sockaddr*)&loopback;
  socklen_t length = sizeof loopback;
  int link = socket(AF_INET, SOCK_STREAM, 0);
  if (link < 0) fail("cannot open a socket: %m");
  if (team_rank() == 0 && (bind(link, address, length) || listen(link, 1) || getsockname(link, address, &length)))
    fail("cannot listen on loopback: %m");
  loopback.sin_port = (in_port_t)team_broadcast(loopback.sin_port, 0);

  if (team_rank() == 0) {
    const int listener = link;
    link = accept(listener, NULL, NULL);
    if (link < 0) fail("cannot accept on loopback: %m");
    close(listener);
  } else if (connect(link, address, length) != 0) {
    fail("cannot connect on loopback: %m");
  }
  if (setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0) fail("cannot set TCP_NODELAY: %m");
  return link;
}

static void send_gathered(int link, int count, uint64_t sequence) {
  char messages[window][message_bytes];
  for (int slot = 0; slot < count; ++slot)
    payload_write(messages[slot], message_bytes, payload_number(sequence + slot, 0), false);
  const ssize_t bytes = count * message_bytes;
  if (send(link, messages, bytes, MSG_NOSIGNAL) != bytes) fail("cannot send: %m");
}

static void receive_spinning(int link, int count, uint64_t sequence) {
  char messages[window][message_bytes];
  for (ssize_t have = 0; have < count * message_bytes;) {
    const ssize_t got = recv(link, (char*)messages + have, count * message_bytes - have, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN)) fail("the connection broke");
    if (got > 0) have += got;
  }
  for (int slot = 0; slot < count; ++slot)
    check_payload(messages[slot], message_bytes, payload_number(sequence + slot, 0), false);
}

typedef struct {
  int link;
  int messages_per_reply;
} Exchange;

static void exchange(void* state, Batch batch) {
  const Exchange with = *(const Exchange*)state;
  for (uint64_t round = batch.first; round < batch.end; ++round) {
    if (team_rank() == 0) {
      send_gathered(with.link, with.messages_per_reply, round * window);
      receive_spinning(with.link, 1, round);
    } else {
      receive_spinning(with.link, with.messages_per_reply, round * window);
      send_gathered(with.link, 1, round);
    }
  }
}

static Sample measure_exchange(const Parameters* parameters, int messages_per_reply) {
  Exchange state = {connect_pair(), messages_per_reply};
  const Sample sample = measure(exchange, &state, parameters->seconds);
  close(state.link);
  return sample;
}

Sample tcp_latency(const Parameters* parameters) { return as_ns(measure_exchange(parameters, 1), 2); }
Sample tcp_rate(const Parameters* parameters) { return as_rate(measure_exchange(parameters, window), window * 1e-6); }
