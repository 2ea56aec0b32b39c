#include <algorithm>
#include <array>
#include <random>

#include "test/api/mpi/fixture.hpp"

namespace weft::test {
namespace {

enum class Call { waitall, testall, waitany, testany, waitsome, testsome };

/// Completes all of `requests` with one kind of call, and returns the status of each, or a zeroed one for the null.
std::vector<MPI_Status> complete(Call call, std::vector<MPI_Request>& requests) {
  const int count = static_cast<int>(requests.size());
  std::vector<MPI_Status> statuses(count);
  int flag = 0;
  if (call == Call::waitall) MPI_Waitall(count, requests.data(), statuses.data());
  while (call == Call::testall && !flag) MPI_Testall(count, requests.data(), &flag, statuses.data());

  std::vector<int> indices(count);
  std::vector<MPI_Status> found(count);
  for (int done = 0; done != MPI_UNDEFINED;) {
    if (call == Call::waitany || call == Call::testany) {
      flag = 1;
      if (call == Call::waitany) MPI_Waitany(count, requests.data(), indices.data(), found.data());
      if (call == Call::testany) MPI_Testany(count, requests.data(), indices.data(), &flag, found.data());
      done = flag && indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : flag;
    } else {
      (call == Call::waitsome ? MPI_Waitsome : MPI_Testsome)(count, requests.data(), &done, indices.data(),
                                                             found.data());
      EXPECT_TRUE(call == Call::testsome || done != 0);
      EXPECT_TRUE(call >= Call::waitany || done == MPI_UNDEFINED);
    }
    for (int i = 0; i < done; ++i) statuses[indices[i]] = found[i];
  }
  return statuses;
}

TEST_F(Mpi, EveryCompletionCallHandlesEveryKindOfRequest) {
  enum Kind { ordinary, null, persistent, pair };
  std::minstd_rand random{5};
  for (int round = 0; round < 24; ++round) {
    const auto call = static_cast<Call>(round % 6);
    const int count = round < 12 ? 9 : 300;
    const std::vector<int> out = data_of(rank, count);
    std::vector<int> in(count);
    std::vector<MPI_Request> requests(2 * out.size(), MPI_REQUEST_NULL);
    std::vector<Kind> kinds(count);
    for (int i = 0; i < count; ++i) {
      kinds[i] = static_cast<Kind>(random() % (round / 6 % 2 == 0 || i < count / 2 ? 2 : 4));
      if (kinds[i] == ordinary) MPI_Irecv(&in[i], 1, MPI_INT, previous, i, comm, &requests[i]);
      if (kinds[i] == persistent) MPI_Recv_init(&in[i], 1, MPI_INT, previous, i, comm, &requests[i]);
      if (kinds[i] == persistent) MPI_Start(&requests[i]);
      if (kinds[i] == pair)
        MPI_Isendrecv(&out[i], 1, MPI_INT, next, i, &in[i], 1, MPI_INT, previous, i, comm, &requests[i]);
      else if (kinds[i] != null)
        (random() % 2 ? MPI_Isend : MPI_Issend)(&out[i], 1, MPI_INT, next, i, comm, &requests[count + i]);
    }
    const std::vector<MPI_Status> statuses = complete(call, requests);
    const std::vector<int> expected = data_of(previous, count);
    for (int i = 0; i < count; ++i) {
      if (kinds[i] != null) {
        EXPECT_EQ(in[i], expected[i]);
        EXPECT_EQ(facts(statuses[i]), (std::vector{previous, i, 1})) << "round " << round;
      } else if (call <= Call::testall) {
        EXPECT_EQ(facts(statuses[i]), empty);
      }
      if (kinds[i] == persistent) MPI_Request_free(&requests[i]);
    }
    EXPECT_EQ(std::ranges::count(requests, MPI_REQUEST_NULL), 2 * count);
  }
}

TEST_F(Mpi, TestallConsumesNothingUntilAllAreDone) {
  std::array<MPI_Request, 2> requests{};
  MPI_Isend(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[0]);
  MPI_Irecv(nullptr, 0, MPI_INT, rank, 0, comm, &requests[1]);
  const auto before = requests;
  MPI_Testall(2, requests.data(), &flag, MPI_STATUSES_IGNORE);
  EXPECT_FALSE(flag);
  EXPECT_EQ(requests, before);
  MPI_Send(nullptr, 0, MPI_INT, rank, 0, comm);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
}

TEST_F(Mpi, PersistentRequestsRestartAndOutliveTheirCommunicator) {
  int out = 0;
  int in = 0;
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init_c(&in, 1, MPI_INT, previous, 3, comm, &requests[0]);
  MPI_Send_init(&out, 1, MPI_INT, next, 3, comm, &requests[1]);
  MPI_Comm_free(&comm);
  for (int round = 0; round < 3; ++round) {
    status.MPI_ERROR = -1;
    MPI_Wait(&requests[0], &status);
    EXPECT_EQ(facts(status), empty);
    EXPECT_EQ(status.MPI_ERROR, MPI_SUCCESS);
    out = 10 * rank + round;
    MPI_Startall(2, requests.data());
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    EXPECT_EQ(in, 10 * previous + round);
  }
  for (MPI_Request& each : requests) MPI_Request_free(&each);
}

TEST_F(Mpi, CancelSucceedsOnlyBeforeAMatch) {
  int value = -1;
  const auto cancels = [&] {
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    return flag != 0;
  };
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request);
  EXPECT_TRUE(cancels());
  MPI_Irecv(&value, 1, MPI_INT, previous, 0, comm, &request);
  MPI_Cancel(&request);
  EXPECT_EQ(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE), MPI_SUCCESS);

  MPI_Recv_init(&value, 1, MPI_INT, previous, 0, comm, &request);
  MPI_Start(&request);
  EXPECT_TRUE(cancels());
  MPI_Barrier(comm);
  MPI_Start(&request);
  MPI_Send(&rank, 1, MPI_INT, next, 0, comm);
  do MPI_Request_get_status(request, &flag, &status);
  while (!flag);
  EXPECT_EQ(facts(status), (std::vector{previous, 0, 1}));
  EXPECT_FALSE(cancels());
  EXPECT_EQ(value, previous);
  MPI_Request_free(&request);
}

TEST_F(Mpi, AFreedRequestStillFinishes) {
  static const std::vector<int> out = data_of(rank, large_count);
  std::vector<int> in(large_count);
  const auto receive = [&](int tag) {
    in.assign(large_count, 0);
    MPI_Recv(in.data(), large_count, MPI_INT, previous, tag, comm, MPI_STATUS_IGNORE);
    return in == data_of(previous, large_count);
  };
  MPI_Isend(out.data(), large_count, MPI_INT, next, 0, comm, &request);
  MPI_Request_free(&request);
  EXPECT_EQ(request, MPI_REQUEST_NULL);
  MPI_Ssend_init(out.data(), large_count, MPI_INT, next, 1, comm, &request);
  MPI_Start(&request);
  MPI_Request_free(&request);
  std::vector<int> replaced = out;
  MPI_Isendrecv_replace(replaced.data(), large_count, MPI_INT, next, 2, rank, 3, comm, &request);
  MPI_Request_free(&request);
  MPI_Barrier(comm);
  MPI_Ssend(nullptr, 0, MPI_INT, rank, 3, comm);
  EXPECT_TRUE(receive(0));
  EXPECT_TRUE(receive(1));
  EXPECT_TRUE(receive(2));
}

TEST_F(Mpi, RequestsSurviveBeingInts) {
  std::array<MPI_Request, 2> requests{};
  MPI_Irecv(nullptr, 0, MPI_INT, previous, 0, comm, &requests[0]);
  MPI_Isend(nullptr, 0, MPI_INT, next, 0, comm, &requests[1]);
  for (const MPI_Request each : {requests[0], requests[1], MPI_REQUEST_NULL})
    EXPECT_EQ(MPI_Request_fromint(MPI_Request_toint(each)), each);
  EXPECT_EQ(MPI_Request_toint(MPI_REQUEST_NULL), 0x180);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
}

TEST_F(Mpi, StatusesCountPastTwoToThe31) {
  MPI_Status_set_elements_c(&status, MPI_SHORT, (MPI_Count{1} << 33) + 1);
  MPI_Count count = 0;
  MPI_Get_count_c(&status, MPI_BYTE, &count);
  EXPECT_EQ(count, (MPI_Count{1} << 34) + 2);
  MPI_Get_count(&status, MPI_SHORT, &flag);
  EXPECT_EQ(flag, MPI_UNDEFINED);
  MPI_Get_elements_c(&status, MPI_INT, &count);
  EXPECT_EQ(count, MPI_UNDEFINED);

  MPI_Status_set_elements(&status, MPI_DOUBLE_INT, 5);
  MPI_Get_elements(&status, MPI_DOUBLE_INT, &flag);
  EXPECT_EQ(flag, 5);

  MPI_Status_set_source(&status, 1);
  MPI_Status_set_tag(&status, 2);
  MPI_Status_set_error(&status, 3);
  MPI_Status_set_cancelled(&status, 1);
  std::array<int, 4> got{};
  MPI_Status_get_source(&status, &got[0]);
  MPI_Status_get_tag(&status, &got[1]);
  MPI_Status_get_error(&status, &got[2]);
  MPI_Test_cancelled(&status, &got[3]);
  EXPECT_EQ(got, (std::array{1, 2, 3, 1}));
}

}  // namespace
}  // namespace weft::test
