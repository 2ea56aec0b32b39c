// spawning_threads JOBS THREADS MOST_GROWTH_KIB [HOST...]: every rank is a master whose threads each spawn a worker on
// their own host, trade a number with it and disconnect, until JOBS are done. All that time one more spawn is stuck.
// With a limit of 0 memory may grow.

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "test/failures/usage.h"

enum { most_threads = 16 };

static char program[PATH_MAX];
static char folder[PATH_MAX];
static char gate[PATH_MAX + 8];

struct Master {
  MPI_Comm self;
  const char* host;
  char* role;
  long first;
  long count;
};

struct Answer {
  long number;
  char host[MPI_MAX_PROCESSOR_NAME];
  char folder[PATH_MAX];
};

static int work(int held) {
  if (held) {
    char byte = 0;
    const int pipe = open("gate", O_RDONLY);
    CHECK(pipe >= 0 && read(pipe, &byte, 1) == 1);
  }
  MPI_Init(NULL, NULL);
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_get_parent(&parent);
  struct Answer answer = {0};
  int length = 0;
  MPI_Get_processor_name(answer.host, &length);
  CHECK(getcwd(answer.folder, sizeof answer.folder));
  MPI_Recv(&answer.number, 1, MPI_LONG, 0, 0, parent, MPI_STATUS_IGNORE);
  answer.number = ~answer.number;
  MPI_Send(&answer, sizeof answer, MPI_BYTE, 0, 0, parent);
  MPI_Comm_disconnect(&parent);
  return MPI_Finalize();
}

static void* run_jobs(void* argument) {
  const struct Master* master = argument;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "host", master->host);
  MPI_Info_set(info, "wdir", folder);
  char* arguments[] = {master->role, NULL};
  for (long number = master->first; number < master->first + master->count; ++number) {
    MPI_Comm worker = MPI_COMM_NULL;
    struct Answer answer;
    MPI_Comm_spawn(program, arguments, 1, info, 0, master->self, &worker, MPI_ERRCODES_IGNORE);
    MPI_Sendrecv(&number, 1, MPI_LONG, 0, 0, &answer, sizeof answer, MPI_BYTE, 0, 0, worker, MPI_STATUS_IGNORE);
    CHECK(answer.number == ~number && !strcmp(answer.host, master->host) && !strcmp(answer.folder, folder));
    MPI_Comm_disconnect(&worker);
  }
  MPI_Info_free(&info);
  return NULL;
}

static void run_threads(struct Master* masters, int threads, long jobs) {
  pthread_t running[most_threads];
  for (int i = 0; i < threads; ++i) {
    masters[i].first += masters[i].count;
    masters[i].count = (jobs + i) / threads;
    CHECK(pthread_create(&running[i], NULL, run_jobs, &masters[i]) == 0);
  }
  for (int i = 0; i < threads; ++i) pthread_join(running[i], NULL);
}

static void make_gate(void) {
  char name[] = "/tmp/weft-spawn-XXXXXX";
  CHECK(mkdtemp(name) && realpath(name, folder));
  snprintf(gate, sizeof gate, "%s/gate", folder);
  CHECK(mkfifo(gate, 0600) == 0);
}

int main(int argc, char** argv) {
  if (argc == 2) return work(!strcmp(argv[1], "held"));
  // The kernel gives a thread's stack or the heap 2 MiB for one page, whenever it likes.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  CHECK(argc >= 4 && readlink("/proc/self/exe", program, sizeof program - 1) > 0);
  const long jobs = strtol(argv[1], NULL, 10);
  const int threads = (int)strtol(argv[2], NULL, 10);
  const long most_growth_kib = strtol(argv[3], NULL, 10);
  CHECK(threads >= 1 && threads < most_threads && jobs >= 2L * threads);
  char here[MPI_MAX_PROCESSOR_NAME];
  MPI_Get_processor_name(here, &provided);
  make_gate();

  struct Master masters[most_threads];
  for (int i = 0; i <= threads; ++i) {
    masters[i] = (struct Master){.host = argc > 4 ? argv[4 + (i % (argc - 4))] : here,
                                 .role = i < threads ? "free" : "held",
                                 .first = ((long)rank << 40) + ((long)i << 32),
                                 .count = 1};
    MPI_Comm_dup(MPI_COMM_SELF, &masters[i].self);
  }
  pthread_t stuck;
  CHECK(pthread_create(&stuck, NULL, run_jobs, &masters[threads]) == 0);
  const int pipe = open(gate, O_WRONLY | O_CLOEXEC);  // It returns once that worker has started.
  CHECK(pipe >= 0 && unlink(gate) == 0);

  const double start_s = MPI_Wtime();
  const long warm_up = jobs / 10 > threads ? jobs / 10 : threads;
  run_threads(masters, threads, warm_up);
  const int warm_descriptors = open_descriptors();
  const long warm_kib = resident_kib();
  run_threads(masters, threads, jobs - warm_up);
  await_descriptors(warm_descriptors);
  const long growth_kib = resident_kib() - warm_kib;
  printf("rank %d: %ld jobs in %.1f s, descriptors from %d to %d, and memory grew by %ld KiB\n", rank, jobs,
         MPI_Wtime() - start_s, warm_descriptors, open_descriptors(), growth_kib);
  CHECK(most_growth_kib == 0 || growth_kib <= most_growth_kib);

  CHECK(write(pipe, "", 1) == 1);
  pthread_join(stuck, NULL);
  CHECK(rmdir(folder) == 0);
  return MPI_Finalize();
}
