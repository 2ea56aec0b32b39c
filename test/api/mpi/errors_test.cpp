#include <gmock/gmock.h>

#include <array>
#include <string>
#include <weft/handles.hpp>

#include "test/api/mpi/fixture.hpp"

namespace weft::test {
namespace {

struct Raised {
  MPI_Comm comm = MPI_COMM_NULL;
  int code = MPI_SUCCESS;
  int times = 0;
};
Raised raised;

void note(MPI_Comm* comm, int* code, ...) { raised = {*comm, *code, raised.times + 1}; }

/// The test's communicator and MPI_COMM_SELF note their errors. MPI_COMM_WORLD's stay fatal.
class MpiErrors : public Mpi {
 protected:
  MpiErrors() {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
  }
  ~MpiErrors() override { MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL); }

  /// The call that returned `code` must have raised it once, on `where`, with a message that holds `text`.
  static void expect(int code, int error_class, MPI_Comm where, const char* text) {
    SCOPED_TRACE(text);
    const Raised seen = std::exchange(raised, {});
    int found_class = -1;
    MPI_Error_class(code, &found_class);
    EXPECT_EQ(found_class, error_class);
    EXPECT_EQ(seen.times, 1);
    EXPECT_EQ(seen.comm, where);
    EXPECT_EQ(seen.code, code == MPI_ERR_IN_STATUS ? MPI_ERR_TRUNCATE : code);
    std::array<char, MPI_MAX_ERROR_STRING> message{};
    int length = 0;
    MPI_Error_string(code, message.data(), &length);
    EXPECT_THAT(std::string(message.data(), length), testing::HasSubstr(text));
  }

  int x = 0;
  int y = 0;
};

TEST_F(MpiErrors, BadArgumentsOfDatatypes) {
  const MPI_Comm self = MPI_COMM_SELF;
  MPI_Datatype type = MPI_INT;
  const int negative = -1;
  const int two = 2;
  expect(MPI_Type_free(&type), MPI_ERR_TYPE, self, "datatype is MPI_INT, which is predefined");
  expect(MPI_Type_vector(-1, 1, 1, MPI_INT, &type), MPI_ERR_COUNT, self, "MPI_Type_vector: count is -1");
  expect(MPI_Type_contiguous(1, MPI_INT, nullptr), MPI_ERR_ARG, self, "newtype is a null pointer");
  expect(MPI_Type_contiguous_c(1L << 62, MPI_INT, &type), MPI_ERR_ARG, self, "larger than any memory");
  expect(MPI_Type_indexed(1, &negative, &x, MPI_INT, &type), MPI_ERR_ARG, self, "array_of_blocklengths[0] is -1");
  expect(MPI_Type_indexed(1, &x, nullptr, MPI_INT, &type), MPI_ERR_ARG, self, "array_of_displacements is a null");
  expect(MPI_Type_create_subarray(1, &two, &two, &two, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG, self,
         "but array_of_sizes[0] is 2");
  expect(MPI_Type_get_contents(MPI_INT, 0, 0, 0, nullptr, nullptr, nullptr), MPI_ERR_TYPE, self, "no contents");
  expect(MPI_Pack(&two, 1, MPI_INT, &y, 3, &x, comm), MPI_ERR_TRUNCATE, comm, "4 bytes, but outsize is 3");

  MPI_Type_vector_c(2, 1, 2, MPI_SHORT, &type);
  expect(MPI_Send(&x, 1, type, rank, 0, comm), MPI_ERR_TYPE, comm, "datatype is not committed");
  expect(MPI_Type_get_envelope(type, &x, &x, &x, &x), MPI_ERR_TYPE, self, "needs the _c form");
  expect(MPI_Type_get_contents_c(type, 0, 0, 2, 1, nullptr, nullptr, nullptr, nullptr), MPI_ERR_ARG, self,
         "max_large_counts is 2, but datatype has 3");
  MPI_Type_commit(&type);
  expect(MPI_Send(nullptr, 1, type, rank, 0, comm), MPI_ERR_BUFFER, comm, "buf is a null pointer");
  MPI_Datatype stale = type;
  MPI_Datatype copy = MPI_DATATYPE_NULL;
  MPI_Type_dup(type, &copy);
  MPI_Type_free(&type);
  expect(MPI_Type_free(&stale), MPI_ERR_TYPE, self, "datatype has been freed");
  MPI_Type_free(&copy);
  expect(MPI_Type_size(stale, &x), MPI_ERR_TYPE, self, "MPI_Type_size: datatype is 0x");
}

TEST_F(MpiErrors, StaleAndWildRequestsAndMessages) {
  const MPI_Comm self = MPI_COMM_SELF;
  const auto expect_refusals = [&](MPI_Request bad, const char* text) {
    MPI_Request copy = bad;
    expect(MPI_Wait(&copy, &status), MPI_ERR_REQUEST, self, text);
    expect(MPI_Test(&(copy = bad), &flag, &status), MPI_ERR_REQUEST, self, text);
    expect(MPI_Waitany(1, &(copy = bad), &flag, &status), MPI_ERR_REQUEST, self, text);
    expect(MPI_Cancel(&(copy = bad)), MPI_ERR_REQUEST, self, text);
    expect(MPI_Request_free(&(copy = bad)), MPI_ERR_REQUEST, self, text);
  };
  MPI_Irecv(&x, 1, MPI_INT, rank, 0, comm, &request);
  const MPI_Request stale = request;
  // Any given word may pass the filter by chance.
  std::uintptr_t unmapped = 1UL << 62;
  while (operation_addresses.may_hold(reinterpret_cast<void*>(unmapped))) unmapped += 64;
  expect_refusals(reinterpret_cast<MPI_Request>(unmapped), "invalid");
  MPI_Send(&y, 1, MPI_INT, rank, 0, comm);
  std::array<MPI_Request, 2> twice{request, request};
  std::array<MPI_Status, 2> statuses{};
  EXPECT_EQ(MPI_Waitall(2, twice.data(), statuses.data()), MPI_ERR_IN_STATUS);
  EXPECT_EQ(std::exchange(raised, {}).code, MPI_ERR_REQUEST);
  EXPECT_EQ(std::pair(statuses[0].MPI_ERROR, statuses[1].MPI_ERROR), std::pair(MPI_SUCCESS, MPI_ERR_REQUEST));
  expect_refusals(stale, "completed or freed already");

  MPI_Recv_init(&x, 1, MPI_INT, rank, 0, comm, &request);
  MPI_Request freed = request;
  MPI_Request_free(&request);
  expect_refusals(freed, "has been freed");
  expect(MPI_Start(&freed), MPI_ERR_REQUEST, self, "has been freed");

  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Send(&y, 1, MPI_INT, rank, 0, comm);
  MPI_Mprobe(rank, 0, comm, &message, &status);
  MPI_Message again = message;
  MPI_Mrecv(&x, 1, MPI_INT, &message, &status);
  expect(MPI_Mrecv(&x, 1, MPI_INT, &again, &status), MPI_ERR_REQUEST, self, "MPI_Mrecv: message is 0x");
}

TEST_F(MpiErrors, BadArgumentsOfMessages) {
  // With the peer known, the quick checks are all that stands between a bad argument and the engine.
  MPI_Sendrecv(&x, 1, MPI_INT, rank, 0, &y, 1, MPI_INT, rank, 0, comm, &status);
  const auto wild_type = reinterpret_cast<MPI_Datatype>(0x204);
  expect(MPI_Send(&x, 1, MPI_INT, size, 0, comm), MPI_ERR_RANK, comm, "MPI_Send: dest is");
  expect(MPI_Send(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm), MPI_ERR_RANK, comm, "dest is -1");
  expect(MPI_Send(&x, 1, MPI_INT, rank, MPI_ANY_TAG, comm), MPI_ERR_TAG, comm, "MPI_Send: tag is -2");
  expect(MPI_Send(&x, -1, MPI_INT, rank, 0, comm), MPI_ERR_COUNT, comm, "MPI_Send: count is -1");
  expect(MPI_Send_c(&x, INT64_MAX, MPI_INT, rank, 0, comm), MPI_ERR_COUNT, comm, "MPI_Send_c: count is");
  expect(MPI_Send(nullptr, 1, MPI_INT, rank, 0, comm), MPI_ERR_BUFFER, comm, "buf is a null pointer");
  expect(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, rank, 0, comm), MPI_ERR_BUFFER, comm, "buf is MPI_IN_PLACE");
  expect(MPI_Send(&x, 1, MPI_DATATYPE_NULL, rank, 0, comm), MPI_ERR_TYPE, comm, "datatype is MPI_DATATYPE_NULL");
  expect(MPI_Isend(&x, 1, wild_type, rank, 0, comm, &request), MPI_ERR_TYPE, comm, "MPI_Isend: datatype is 0x204");
  expect(MPI_Isend(&x, 1, MPI_INT, rank, 0, comm, nullptr), MPI_ERR_ARG, comm, "request is a null pointer");
  expect(MPI_Irecv(&x, 1, MPI_INT, rank, 0, comm, nullptr), MPI_ERR_ARG, comm, "MPI_Irecv: request");
  expect(MPI_Recv(&x, 1, MPI_INT, -7, 0, comm, &status), MPI_ERR_RANK, comm, "MPI_Recv: source is -7");
  expect(MPI_Recv(&x, 1, MPI_INT, rank, -1, comm, &status), MPI_ERR_TAG, comm, "MPI_Recv: tag is -1");
  expect(MPI_Sendrecv(&x, 1, MPI_INT, rank, 0, &y, -1, MPI_INT, rank, 0, comm, &status), MPI_ERR_COUNT, comm,
         "MPI_Sendrecv: recvcount is -1");
  expect(MPI_Sendrecv_replace(&x, 1, MPI_INT, rank, -1, rank, 0, comm, &status), MPI_ERR_TAG, comm, "sendtag is -1");
  expect(MPI_Probe(size, 0, comm, &status), MPI_ERR_RANK, comm, "MPI_Probe: source");
  expect(MPI_Ssend_init(&x, 1, MPI_INT, size, 0, comm, &request), MPI_ERR_RANK, comm, "MPI_Ssend_init: dest");
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &flag, &status);
  EXPECT_FALSE(flag);
}

TEST_F(MpiErrors, BadArgumentsOfCollectives) {
  MPI_Comm made = MPI_COMM_NULL;
  expect(MPI_Bcast(&x, 1, MPI_INT, size, comm), MPI_ERR_ROOT, comm, "MPI_Bcast: root is");
  expect(MPI_Reduce(&x, &y, 1, MPI_INT, MPI_OP_NULL, 0, comm), MPI_ERR_OP, comm, "op is MPI_OP_NULL");
  expect(MPI_Allreduce(&x, &y, 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP, comm, "not defined for MPI_FLOAT");
  expect(MPI_Allreduce(&x, &y, 1, MPI_BYTE, MPI_SUM, comm), MPI_ERR_OP, comm, "not defined for MPI_BYTE");
  expect(MPI_Allreduce(&x, &y, 1, MPI_REAL2, MPI_SUM, comm), MPI_ERR_UNSUPPORTED_OPERATION, comm, "MPI_REAL2");
  expect(MPI_Allreduce(&x, &x, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, comm, "pass MPI_IN_PLACE");
  expect(MPI_Exscan(&x, &x, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, comm, "pass MPI_IN_PLACE");
  expect(MPI_Allreduce(&x, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, comm, "recvbuf");
  std::vector<short> all(size);
  expect(MPI_Allgather(&x, 1, MPI_INT, all.data(), 1, MPI_SHORT, comm), MPI_ERR_TRUNCATE, comm, "sendcount");
  std::vector<int> counts(size, 1);
  const std::vector<int> places(size);
  const std::vector<MPI_Datatype> types(size, MPI_DATATYPE_NULL);
  expect(MPI_Alltoall(all.data(), 1, MPI_INT, all.data(), 1, MPI_INT, comm), MPI_ERR_BUFFER, comm, "as sendbuf");
  expect(MPI_Scatter(&x, 1, MPI_INT, &x, 1, MPI_INT, 0, MPI_COMM_SELF), MPI_ERR_BUFFER, MPI_COMM_SELF, "as recvbuf");
  expect(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, nullptr, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER, comm,
         rank == 0 ? "recvbuf is a null pointer" : "sendbuf is MPI_IN_PLACE");
  expect(MPI_Allgatherv(&x, 1, MPI_INT, &y, counts.data(), nullptr, MPI_INT, comm), MPI_ERR_ARG, comm, "displs");
  expect(MPI_Alltoallw(MPI_IN_PLACE, nullptr, nullptr, nullptr, &x, counts.data(), places.data(), types.data(), comm),
         MPI_ERR_TYPE, comm, "an element of recvtypes");
  counts.back() = -1;
  expect(MPI_Iallgatherv(&x, 1, MPI_INT, &y, counts.data(), places.data(), MPI_INT, comm, &request), MPI_ERR_COUNT,
         comm, "MPI_Iallgatherv: an element of recvcounts is -1");
  expect(MPI_Reduce_scatter(&x, &y, counts.data(), MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT, comm, "recvcounts is -1");
  expect(MPI_Ibarrier(comm, nullptr), MPI_ERR_ARG, comm, "request is a null pointer");
  MPI_Op op = MPI_SUM;
  expect(MPI_Op_free(&op), MPI_ERR_OP, MPI_COMM_SELF, "MPI_SUM, which is predefined");
  expect(MPI_Op_create(nullptr, 0, &op), MPI_ERR_ARG, MPI_COMM_SELF, "user_fn");
  expect(MPI_Reduce_local(&x, &x, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER, MPI_COMM_SELF, "inbuf and inoutbuf");
  expect(MPI_Comm_split(comm, -5, 0, &made), MPI_ERR_ARG, comm, "MPI_Comm_split: color is -5");
}

TEST_F(MpiErrors, BadHandlesGoToCommSelf) {
  const MPI_Comm self = MPI_COMM_SELF;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &made);
  MPI_Comm freed = made;
  MPI_Comm_free(&made);
  expect(MPI_Send(&x, 1, MPI_INT, 0, 0, freed), MPI_ERR_COMM, self, "invalid or was freed");
  expect(MPI_Comm_free(&freed), MPI_ERR_COMM, self, "MPI_Comm_free: comm is");
  expect(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM, self, "MPI_Barrier: comm is MPI_COMM_NULL");
  expect(MPI_Comm_rank(reinterpret_cast<MPI_Comm>(&x), &x), MPI_ERR_COMM, self, "MPI_Comm_rank: comm is");
  made = self;
  expect(MPI_Comm_free(&made), MPI_ERR_COMM, self, "predefined");
  expect(MPI_Type_size(MPI_DATATYPE_NULL, &x), MPI_ERR_TYPE, self, "MPI_Type_size: datatype");
  expect(MPI_Free_mem(&x), MPI_ERR_BASE, self, "MPI_Free_mem: base");
  void* memory = nullptr;
  expect(MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, static_cast<void*>(&memory)), MPI_ERR_NO_MEM, self, "MPI_Alloc_mem");
  expect(MPI_Error_class(-1, &x), MPI_ERR_ARG, self, "errorcode is -1");
  expect(MPI_Init(nullptr, nullptr), MPI_ERR_OTHER, self, "MPI_Init has already been called");

  MPI_Request zero = nullptr;
  MPI_Message message = MPI_MESSAGE_NULL;
  expect(MPI_Wait(&zero, &status), MPI_ERR_REQUEST, self, "MPI_Wait: request is 0x0");
  expect(MPI_Waitall(1, &zero, &status), MPI_ERR_REQUEST, self, "array_of_requests");
  expect(MPI_Waitall(-1, &request, &status), MPI_ERR_COUNT, self, "MPI_Waitall: count is -1");
  expect(MPI_Test(&request, nullptr, &status), MPI_ERR_ARG, self, "MPI_Test: flag");
  expect(MPI_Request_free(&request), MPI_ERR_REQUEST, self, "MPI_REQUEST_NULL");
  expect(MPI_Start(&request), MPI_ERR_REQUEST, self, "not a persistent request");
  expect(MPI_Mrecv(&x, 1, MPI_INT, &message, &status), MPI_ERR_REQUEST, self, "message is MPI_MESSAGE_NULL");
}

TEST_F(MpiErrors, BadArgumentsOfInfo) {
  const MPI_Comm self = MPI_COMM_SELF;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  std::string text(MPI_MAX_INFO_VAL + 1, 'k');
  expect(MPI_Info_set(info, text.c_str(), "v"), MPI_ERR_INFO_KEY, self, "key has 1025 characters");
  expect(MPI_Info_set(info, "k", text.c_str()), MPI_ERR_INFO_VALUE, self, "value has 1025 characters");
  expect(MPI_Info_delete(info, "k"), MPI_ERR_INFO_NOKEY, self, "key is \"k\"");
  expect(MPI_Info_get_nthkey(info, 0, text.data()), MPI_ERR_ARG, self, "n is 0");
  expect(MPI_Info_set(MPI_INFO_ENV, "k", "v"), MPI_ERR_INFO, self, "MPI_INFO_ENV");
  const MPI_Info freed = info;
  MPI_Info_free(&info);
  expect(MPI_Info_get_nkeys(freed, &x), MPI_ERR_INFO, self, "was freed");
}

TEST_F(MpiErrors, ATruncatedReceiveFillsOnlyItsBuffer) {
  for (const int count : {4, large_count}) {
    const std::vector<int> out = data_of(rank, count);
    std::vector<int> in(count);
    std::vector<int> expected = data_of(previous, count / 2);
    expected.resize(count);
    expect(MPI_Sendrecv(out.data(), count, MPI_INT, next, 1, in.data(), count / 2, MPI_INT, previous, 1, comm, &status),
           MPI_ERR_TRUNCATE, comm, "bytes with tag 1, but the receive's count");
    EXPECT_EQ(facts(status), (std::vector{previous, 1, count / 2}));
    EXPECT_TRUE(in == expected);
  }
}

TEST_F(MpiErrors, OneFailureAmongManyIsInItsStatus) {
  std::vector<MPI_Request> requests(200);
  std::vector<MPI_Status> statuses(200);
  const auto wait_with_failure_at = [&](int failing) {
    for (int i = 0; i < 200; ++i) {
      MPI_Irecv(&x, 0, MPI_INT, previous, 0, comm, &requests[i]);
      MPI_Send(&y, i == failing ? 1 : 0, MPI_INT, next, 0, comm);
      statuses[i].MPI_ERROR = -1;
    }
    return MPI_Waitall(200, requests.data(), statuses.data());
  };
  EXPECT_EQ(wait_with_failure_at(-1), MPI_SUCCESS);
  EXPECT_EQ(statuses[7].MPI_ERROR, -1);
  for (const int failing : {3, 150}) {
    expect(wait_with_failure_at(failing), MPI_ERR_IN_STATUS, comm, "MPI_Waitall");
    for (int i = 0; i < 200; ++i) EXPECT_EQ(statuses[i].MPI_ERROR, i == failing ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    EXPECT_THAT(requests, testing::Each(MPI_REQUEST_NULL));
  }

  MPI_Irecv(&x, 0, MPI_INT, previous, 0, comm, &request);
  MPI_Send(&y, 1, MPI_INT, next, 0, comm);
  expect(MPI_Waitsome(1, &request, &x, &y, &status), MPI_ERR_IN_STATUS, comm, "MPI_Waitsome");
  EXPECT_EQ(status.MPI_ERROR, MPI_ERR_TRUNCATE);
}

TEST_F(MpiErrors, ARequestKeepsItsHandlerAfterItsCommunicatorIsFreed) {
  MPI_Comm child = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &child);
  MPI_Recv_init(&x, 0, MPI_INT, previous, 0, child, &request);
  MPI_Start(&request);
  expect(MPI_Start(&request), MPI_ERR_REQUEST, child, "MPI_Start: request is active already");
  MPI_Send(&y, 1, MPI_INT, next, 0, child);
  MPI_Comm_free(&child);
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, MPI_COMM_NULL, "MPI_Wait");
  MPI_Request_free(&request);
}

TEST_F(MpiErrors, HandlersAreCountedAndCanBeCalled) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(comm, &handler);
  MPI_Errhandler again = handler;
  MPI_Errhandler_free(&handler);
  EXPECT_EQ(handler, MPI_ERRHANDLER_NULL);
  expect(MPI_Errhandler_free(&again), MPI_ERR_ERRHANDLER, MPI_COMM_SELF, "was freed");
  expect(MPI_Comm_set_errhandler(comm, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER, comm, "MPI_ERRHANDLER_NULL");
  EXPECT_EQ(MPI_Comm_call_errhandler(comm, MPI_ERR_IO), MPI_SUCCESS);
  expect(MPI_ERR_IO, MPI_ERR_IO, comm, "MPI_ERR_IO");
}

TEST_F(MpiErrors, AMissingFunctionSaysItsName) {
  MPI_Win window = MPI_WIN_NULL;
  constexpr int unsupported = MPI_ERR_UNSUPPORTED_OPERATION;
  expect(MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window), unsupported, comm, "MPI_Win_create_dynamic: ");
  expect(PMPI_Win_fence(0, window), unsupported, MPI_COMM_SELF, " MPI_Win_fence: ");
  EXPECT_EQ(MPI_T_init_thread(MPI_THREAD_SINGLE, &x), unsupported);
  EXPECT_EQ(raised.times, 0);
}

}  // namespace
}  // namespace weft::test
