/* Programs whose whole life is the test: the argument picks one. It also profiles itself, as a PMPI tool would. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int sends;
static int waits;
static char large[1 << 20];

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  ++sends;
  return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  ++waits;
  return PMPI_Wait(request, status);
}

static void print_phase(void) {
  int initialized, finalized;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  printf("%d%d ", initialized, finalized);
}

static void finalize_at_exit(void) {
  MPI_Finalize();
  print_phase();
}

static int say_farewell(MPI_Comm comm, int key, void* word, void* unused) {
  (void)key;
  (void)unused;
  printf("%s", (char*)word);
  print_phase();
  return MPI_Barrier(comm);
}

static void leave_attribute(MPI_Comm comm, const char* word) {
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_farewell, &key, NULL);
  MPI_Comm_set_attr(comm, key, (void*)word);
  MPI_Comm_free_keyval(&key);
}

static void profile(void) {
  int value = 0;
  MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  printf("%d sends, %d waits\n", sends, waits);
}

/* Rank 0 goes into MPI_Finalize with both of its sends unmatched. */
static void leave_sends(int rank) {
  MPI_Request request;
  int tag;
  if (rank == 0) {
    memset(large, 'w', sizeof large);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(large, sizeof large, MPI_CHAR, 1, 1, MPI_COMM_WORLD);
    MPI_Isend(large, sizeof large, MPI_CHAR, 1, 2, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (tag = 1; rank == 1 && tag <= 2; ++tag) {
    large[sizeof large - 1] = '?';
    MPI_Recv(large, sizeof large, MPI_CHAR, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    putchar(large[sizeof large - 1]);
  }
}

/* Rank 1 goes into MPI_Finalize while rank 0 has receives and sends pending for it. */
static void outlast_source(void) {
  MPI_Request requests[4];
  MPI_Status status;
  int index, flag;
  MPI_Irecv(large, 1, MPI_CHAR, 1, 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Issend(NULL, 0, MPI_CHAR, 1, 1, MPI_COMM_WORLD, &requests[2]);
  MPI_Send(NULL, 0, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
  /* Nothing can end these two, and their failure shows that rank 1 has left. */
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  printf("failed %d", MPI_Recv(large, 1, MPI_CHAR, 1, 2, MPI_COMM_WORLD, &status) != MPI_SUCCESS);
  printf("%d,", MPI_Ssend(NULL, 0, MPI_CHAR, 1, 2, MPI_COMM_WORLD) != MPI_SUCCESS);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Irecv(large + 1, 1, MPI_CHAR, 1, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Testany(3, requests, &index, &flag, &status);
  printf(" done %d,", flag);
  MPI_Isend(NULL, 0, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitany(4, requests, &index, &status);
  printf(" index %d, cancelled ", index);
  for (index = 0; index < 3; ++index) {
    MPI_Cancel(&requests[index]);
    MPI_Wait(&requests[index], &status);
    MPI_Test_cancelled(&status, &flag);
    printf("%d", flag);
  }
}

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "";
  int rank;
  if (!strcmp(name, "early")) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (!strcmp(name, "phases")) print_phase();
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  if (!strcmp(name, "phases")) {
    print_phase();
    return atexit(finalize_at_exit);
  }
  if (!strcmp(name, "outlast_source")) {
    if (rank == 0) outlast_source();
    if (rank == 1) MPI_Recv(NULL, 0, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
  }
  if (!strcmp(name, "attributes")) {
    leave_attribute(MPI_COMM_SELF, "older");
    leave_attribute(MPI_COMM_WORLD, "world");
    leave_attribute(MPI_COMM_SELF, "newer");
  }
  if (!strcmp(name, "profile")) profile();
  if (!strcmp(name, "leave_sends")) leave_sends(rank);
  if (!strcmp(name, "bad_rank") && rank == 1) MPI_Send(&rank, 1, MPI_INT, 9, 0, MPI_COMM_WORLD);
  if (!strcmp(name, "abort") && rank == 1) MPI_Abort(MPI_COMM_WORLD, 42);
  if (!strcmp(name, "unsupported")) MPI_Win_fence(0, MPI_WIN_NULL);
  if (!strcmp(name, "world_handler")) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    printf("returned %d\n", MPI_Barrier(MPI_COMM_NULL));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ABORT);
    MPI_Barrier(MPI_COMM_NULL);
  }

  if (strcmp(name, "leave_sends") != 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  if (!strcmp(name, "late")) MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  return 0;
}
