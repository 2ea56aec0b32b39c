// Programs of several jobs. The first argument picks a part, and those that are spawned are this program too.

#include <limits.h>
#include <pthread.h>
#include <signal.h>

#include "test/failures/usage.h"

enum { large_count = 100000 };

static char program[PATH_MAX];
static char** words;
static MPI_Comm parent;

static int rank_in(MPI_Comm comm) {
  int rank = -1;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

static int peers_of(MPI_Comm comm) {
  int count = 0;
  MPI_Comm_test_inter(comm, &count);
  if (!count) return size_of(comm);
  MPI_Comm_remote_size(comm, &count);
  return count;
}

static MPI_Info info_of(const char* key, const char* value) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  if (value) MPI_Info_set(info, key, value);
  return info;
}

/// The last rank is the root, and nobody else gives valid arguments.
static MPI_Comm spawn(MPI_Comm comm, char* part, int count, const char* host) {
  char* arguments[] = {part, " two words", "a=b", NULL};
  const int root = size_of(comm) - 1;
  const int leads = rank_in(comm) == root;
  int codes[8] = {-1, -1, -1, -1, -1, -1, -1, -1};
  MPI_Info info = info_of("host", host);
  MPI_Comm children = MPI_COMM_NULL;
  MPI_Comm_spawn(leads ? program : NULL, arguments, leads ? count : -1, info, root, comm, &children, codes);
  MPI_Info_free(&info);
  CHECK(peers_of(children) == count && codes[count - 1] == MPI_SUCCESS && codes[count] == -1);
  return children;
}

/// Everybody sends to every peer at once, so that first messages cross.
static void trade(MPI_Comm comm, int count) {
  int* out = malloc(2 * sizeof(int) * count);
  CHECK(out);
  int* in = out + count;
  for (int i = 0; i < count; ++i) out[i] = rank_in(comm) + i;
  MPI_Request sends[most_ranks];
  const int peers = peers_of(comm);
  for (int peer = 0; peer < peers; ++peer) MPI_Isend(out, count, MPI_INT, peer, 0, comm, &sends[peer]);
  for (int peer = 0; peer < peers; ++peer) {
    MPI_Status status;
    MPI_Recv(in, count, MPI_INT, peer == 0 ? 0 : MPI_ANY_SOURCE, 0, comm, &status);
    CHECK(in[0] == status.MPI_SOURCE && in[count - 1] == status.MPI_SOURCE + count - 1);
  }
  for (int peer = 0; peer < peers; ++peer) MPI_Wait(&sends[peer], MPI_STATUS_IGNORE);
  free(out);
}

/// Trades, and gives up the intercommunicator for a merged one, in which the parents come first.
static MPI_Comm unite(MPI_Comm inter, int is_parent) {
  trade(inter, large_count);
  MPI_Comm all = MPI_COMM_NULL;
  MPI_Intercomm_merge(inter, 0, &all);
  CHECK(rank_in(all) == rank_in(inter) + (is_parent ? 0 : peers_of(inter)));
  MPI_Comm_disconnect(&inter);
  trade(all, 1);
  return all;
}

/// Three jobs in one communicator are cut into sides that each have members of several.
static void regroup(MPI_Comm all) {
  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm across = MPI_COMM_NULL;
  MPI_Comm_split(all, rank_in(all) % 2, 0, &side);
  MPI_Intercomm_create(side, 0, all, 1 - (rank_in(all) % 2), 5, &across);
  MPI_Group everybody = MPI_GROUP_NULL;
  MPI_Group others = MPI_GROUP_NULL;
  MPI_Comm_group(all, &everybody);
  MPI_Comm_remote_group(across, &others);
  const int second = 1;
  int found = -1;
  MPI_Group_translate_ranks(others, 1, &second, everybody, &found);
  CHECK(found == 3 - (rank_in(all) % 2));
  MPI_Group_free(&everybody);
  MPI_Group_free(&others);

  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  if (rank_in(all) == 0) printf("%d processes, %d on the first host\n", size_of(all), size_of(host));
  MPI_Comm_free(&host);
  MPI_Comm_free(&side);
  MPI_Comm_disconnect(&all);
  trade(across, 1);  // And MPI_Finalize disconnects.
}

static void raise_grandchild(MPI_Comm family, const char* host) {
  regroup(unite(spawn(family, "grandchild", 1, host), 1));
  MPI_Comm_free(&family);
}

static void found_family(void) { raise_grandchild(unite(spawn(MPI_COMM_WORLD, "child", 2, words[2]), 1), words[2]); }

static void be_child(void) {
  CHECK(!strcmp(words[2], " two words") && !strcmp(words[3], "a=b") && !words[4]);
  char name[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Comm_get_name(parent, name, &length);
  CHECK(!strcmp(name, "MPI_COMM_PARENT"));
  MPI_Comm family = unite(parent, 0);
  MPI_Comm_get_parent(&parent);
  CHECK(parent == MPI_COMM_NULL);
  // As the root of the next spawn, the last child names its own host.
  char host[MPI_MAX_PROCESSOR_NAME];
  MPI_Get_processor_name(host, &length);
  raise_grandchild(family, host);
}

static void be_grandchild(void) { regroup(unite(parent, 0)); }

static void expect(int code, int error_class, const char* text) {
  char message[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, message, &length);
  if (code != error_class || !strstr(message, text)) fprintf(stderr, "expected '%s', and got: %s\n", text, message);
  CHECK(code == error_class && strstr(message, text));
}

static void expect_no_spawn(const char* command, char* argument, const char* key, const char* value, const char* text) {
  char* arguments[] = {argument, NULL};
  int codes[3] = {0, 0, 0};
  MPI_Comm children = MPI_COMM_WORLD;
  MPI_Info info = info_of(key, value);
  expect(MPI_Comm_spawn(command, arguments, 2, info, 0, MPI_COMM_WORLD, &children, codes), MPI_ERR_SPAWN, text);
  MPI_Info_free(&info);
  CHECK(children == MPI_COMM_NULL && codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN && codes[2] == 0);
}

static void fail_to_spawn(void) {
  MPI_Comm children = MPI_COMM_NULL;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  expect_no_spawn("./no_such_program", NULL, NULL, NULL, "cannot run './no_such_program'");
  expect_no_spawn(program, "idle", "wdir", "/no/such/folder", "as the working directory");
  expect_no_spawn(program, "idle", "host", "192.0.2.99", "is not this host");
  expect_no_spawn(program, "one\nexecname=sh", NULL, NULL, "has a line break");
  expect_no_spawn("true", NULL, NULL, NULL, "before MPI_Init");
  expect_no_spawn("false", NULL, NULL, NULL, "exited with status 1");
  expect_no_spawn(program, "desert", NULL, NULL, "before MPI_Init");
  expect(MPI_Comm_spawn(program, NULL, 0, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, NULL), MPI_ERR_ARG, "maxprocs");
  expect(MPI_Comm_spawn(program, NULL, 1, MPI_INFO_NULL, 9, MPI_COMM_WORLD, &children, NULL), MPI_ERR_ROOT, "root is");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  children = spawn(MPI_COMM_WORLD, "idle", 1, NULL);
  MPI_Comm_free(&children);
}

static void be_idle(void) {}

/// Waits to be asked, and then sends what its parent receives only after freeing the communicator.
static void answer(void) {
  int number = 0;
  MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, parent, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Ssend(&number, 1, MPI_INT, 0, 0, parent);
}

static void ask_children(int baseline) {
  enum { count = 4 };
  MPI_Comm children = spawn(MPI_COMM_SELF, "answer", count, NULL);
  await_descriptors(baseline);
  int answers[count];
  MPI_Request requests[count];
  for (int child = 0; child < count; ++child) {
    MPI_Irecv(&answers[child], 1, MPI_INT, child, 0, children, &requests[child]);
    MPI_Send(&child, 1, MPI_INT, child, 0, children);
  }
  MPI_Comm_free(&children);
  for (int child = 0; child < count; ++child) {
    MPI_Wait(&requests[child], MPI_STATUS_IGNORE);
    CHECK(answers[child] == child);
  }
}

static int last_words[large_count];

static void leave_with_freed_send(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  last_words[large_count - 1] = 7;
  MPI_Isend(last_words, large_count, MPI_INT, 0, 0, parent, &request);
  MPI_Request_free(&request);
  MPI_Comm_disconnect(&parent);
  last_words[large_count - 1] = 0;
}

static void connect_on_first_use(void) {
  MPI_Comm child = spawn(MPI_COMM_SELF, "leave", 1, NULL);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(last_words, large_count, MPI_INT, 0, 0, child, &request);
  MPI_Request_free(&request);
  MPI_Comm_disconnect(&child);
  CHECK(last_words[large_count - 1] == 7);
  ask_children(open_descriptors());
}

static void greet(void) { MPI_Ssend(NULL, 0, MPI_INT, 0, 0, parent); }

static void outlast_child(void) {
  MPI_Comm child = spawn(MPI_COMM_SELF, "greet", 1, NULL);
  MPI_Comm_set_errhandler(child, MPI_ERRORS_RETURN);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  MPI_Irecv(NULL, 0, MPI_INT, 0, 1, child, &request);
  const int connected = (MPI_Probe(0, 0, child, &status), open_descriptors());
  MPI_Recv(NULL, 0, MPI_INT, 0, 0, child, &status);
  expect(MPI_Recv(NULL, 0, MPI_INT, 0, 0, child, &status), MPI_ERR_OTHER, "rank 0 of another job");
  await_descriptors(connected - 1);
  int cancelled = 0;
  MPI_Cancel(&request);
  CHECK(MPI_Wait(&request, &status) == MPI_SUCCESS);
  MPI_Test_cancelled(&status, &cancelled);
  CHECK(cancelled);
}

static void wait_for_ever(MPI_Comm comm) { MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE); }
static void be_orphaned(void) { wait_for_ever(parent); }
static void abort_as_child(void) { MPI_Abort(MPI_COMM_WORLD, 42); }
static void lose_child(void) { wait_for_ever(spawn(MPI_COMM_SELF, "abort", 1, NULL)); }

static void die_as_parent(void) {
  spawn(MPI_COMM_SELF, "orphan", 2, NULL);
  raise(SIGKILL);
}

struct Caller {
  MPI_Comm comm;
  const char* port;
  int serves;
};

static void* meet(void* argument) {
  struct Caller* caller = argument;
  const int root = size_of(caller->comm) - 1;
  for (int round = 0; round < 3; ++round) {
    MPI_Comm other = MPI_COMM_NULL;
    (caller->serves ? MPI_Comm_accept : MPI_Comm_connect)(caller->port, MPI_INFO_NULL, root, caller->comm, &other);
    trade(other, 1);
    MPI_Comm_disconnect(&other);
  }
  return NULL;
}

static void meet_on_threads(MPI_Comm comm, const char* port, int serves) {
  struct Caller callers[3];
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) {
    callers[i] = (struct Caller){.port = port, .serves = serves};
    MPI_Comm_dup(comm, &callers[i].comm);
    CHECK(pthread_create(&threads[i], NULL, meet, &callers[i]) == 0);
  }
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
}

static void serve(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  if (rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1) {
    MPI_Open_port(MPI_INFO_NULL, port);
    printf("%s\n", port);
    fflush(stdout);
  }
  meet_on_threads(MPI_COMM_WORLD, port, 1);
}

static void call(void) { meet_on_threads(MPI_COMM_WORLD, words[2], 0); }

/// Rank 0 calls in vain, and then the two ranks of this one job meet at the port that it gave up on.
static void misuse_ports(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm self = MPI_COMM_SELF;
  const int serves = rank_in(MPI_COMM_WORLD) == 1;
  if (serves) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 1, MPI_COMM_WORLD);
  MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
  if (!serves) {
    expect(MPI_Comm_connect(port, info_of("timeout", "0.01"), 0, self, &other), MPI_ERR_PORT, "within 0.01 s");
    expect(MPI_Comm_connect(port, info_of("timeout", "soon"), 0, self, &other), MPI_ERR_INFO_VALUE, "soon");
    expect(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, self, &other), MPI_ERR_PORT, "not the name of a port");
    expect(MPI_Comm_accept(port, MPI_INFO_NULL, 0, self, &other), MPI_ERR_PORT, "port_name is no port");
  }
  MPI_Barrier(MPI_COMM_WORLD);
  meet_on_threads(self, port, serves);
  if (serves) CHECK(MPI_Close_port(port) == MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  expect(MPI_Comm_connect(port, MPI_INFO_NULL, 0, self, &other), MPI_ERR_PORT, "the port is closed");
  expect(MPI_Close_port(port), MPI_ERR_PORT, "port_name is no port");
}

static void add_ints(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  for (int i = 0; i < *count; ++i) ((int*)inout)[i] += ((int*)in)[i];
}

// Rank 1 connects only when it has the sums, half of which rank 0 must add while it accepts.
static void combine_while_accepting(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  char port[MPI_MAX_PORT_NAME] = "";
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  MPI_Op add = MPI_OP_NULL;
  MPI_Op_create(add_ints, 1, &add);
  static int sums[large_count];
  sums[large_count - 1] = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, sums, large_count, MPI_INT, add, MPI_COMM_WORLD, &request);
  if (rank == 0) MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
  CHECK(sums[large_count - 1] == 2);
  MPI_Comm_disconnect(&other);
  MPI_Op_free(&add);
}

static const struct Part {
  const char* name;
  void (*run)(void);
} parts[] = {{"family", found_family},
             {"child", be_child},
             {"grandchild", be_grandchild},
             {"fail", fail_to_spawn},
             {"idle", be_idle},
             {"first_use", connect_on_first_use},
             {"answer", answer},
             {"leave", leave_with_freed_send},
             {"outlast", outlast_child},
             {"greet", greet},
             {"die", die_as_parent},
             {"orphan", be_orphaned},
             {"lose", lose_child},
             {"abort", abort_as_child},
             {"serve", serve},
             {"call", call},
             {"combine", combine_while_accepting},
             {"ports", misuse_ports}};

int main(int argc, char** argv) {
  words = argv;
  CHECK(argc >= 2 && readlink("/proc/self/exe", program, sizeof program - 1) > 0);
  const char* rank = getenv("PMI_RANK");
  if (!strcmp(argv[1], "desert") && rank && !strcmp(rank, "1")) return 0;
  int provided = 0;
  // A threaded program's communicators take new workers, whose descriptors would spoil that part's count.
  MPI_Init_thread(&argc, &argv, strcmp(argv[1], "first_use") != 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_get_parent(&parent);
  for (size_t i = 0; i < sizeof parts / sizeof *parts; ++i) {
    if (strcmp(argv[1], parts[i].name) != 0) continue;
    parts[i].run();
    return MPI_Finalize();
  }
  return 2;
}
