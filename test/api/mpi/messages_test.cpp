#include <algorithm>
#include <array>
#include <climits>
#include <random>
#include <thread>
#include <weft/weft.hpp>

#include "test/api/mpi/fixture.hpp"

namespace weft::test {
namespace {

TEST_F(Mpi, EverySendModeDeliversEverySize) {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (const int count : {0, 1, 1000, large_count}) {
    const std::vector<int> out = data_of(rank, count);
    const auto expect_delivery = [&](auto send) {
      std::vector<int> in(count + 1, -1);
      MPI_Irecv(in.data(), count + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
      MPI_Barrier(comm);
      send();
      MPI_Wait(&request, &status);
      EXPECT_EQ(facts(status), (std::vector{previous, INT_MAX, count}));
      EXPECT_EQ(in.back(), -1);
      in.pop_back();
      EXPECT_TRUE(in == data_of(previous, count));
      EXPECT_EQ(request, MPI_REQUEST_NULL);
    };
    const auto blocking = [&](auto... sends) {
      (expect_delivery([&] { sends(out.data(), count, MPI_INT, next, INT_MAX, comm); }), ...);
    };
    const auto posted = [&](bool persistent, auto post) {
      expect_delivery([&] {
        MPI_Request sending = MPI_REQUEST_NULL;
        post(out.data(), count, MPI_INT, next, INT_MAX, comm, &sending);
        if (persistent) MPI_Start(&sending);
        MPI_Wait(&sending, MPI_STATUS_IGNORE);
        if (persistent) MPI_Request_free(&sending);
      });
    };
    for (const auto send : {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend}) blocking(send);
    for (const auto send : {MPI_Send_c, MPI_Ssend_c, MPI_Rsend_c, MPI_Bsend_c}) blocking(send);
    for (const auto post : {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend}) posted(false, post);
    for (const auto post : {MPI_Isend_c, MPI_Issend_c, MPI_Irsend_c, MPI_Ibsend_c}) posted(false, post);
    for (const auto post : {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init}) posted(true, post);
    for (const auto post : {MPI_Send_init_c, MPI_Ssend_init_c, MPI_Rsend_init_c, MPI_Bsend_init_c}) posted(true, post);
  }
  void* buffer = nullptr;
  MPI_Buffer_detach(&buffer, &flag);
  EXPECT_EQ(buffer, MPI_BUFFER_AUTOMATIC);
}

TEST_F(Mpi, ReceivesMatchAsAPlainQueueWould) {
  std::minstd_rand random{11};
  std::vector<int> tags(300);
  const std::vector<int> numbers = data_of(0, 300);
  std::vector<MPI_Request> sends(300);
  for (int i = 0; i < 300; ++i) {
    tags[i] = static_cast<int>(random() % 5);
    MPI_Isend(&numbers[i], 1, MPI_INT, next, tags[i], comm, &sends[i]);
  }
  std::vector<int> queue(300);
  std::iota(queue.begin(), queue.end(), 0);
  while (!queue.empty()) {
    const int tag = random() % 4 == 0 ? MPI_ANY_TAG : tags[queue[random() % queue.size()]];
    const auto oldest = std::ranges::find_if(queue, [&](int i) { return tag == MPI_ANY_TAG || tags[i] == tag; });
    int got = 0;
    MPI_Recv_c(&got, 1, MPI_INT, random() % 2 ? previous : MPI_ANY_SOURCE, tag, comm, &status);
    EXPECT_EQ(got, numbers[*oldest]);
    EXPECT_EQ(facts(status), (std::vector{previous, tags[*oldest], 1}));
    queue.erase(oldest);
  }
  MPI_Waitall(300, sends.data(), MPI_STATUSES_IGNORE);
}

TEST_F(Mpi, ASynchronousSendWaitsForItsReceive) {
  MPI_Issend(&rank, 1, MPI_INT, next, 0, comm, &request);
  MPI_Probe(previous, 0, comm, &status);
  EXPECT_EQ(facts(status), (std::vector{previous, 0, 1}));
  MPI_Barrier(comm);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  EXPECT_FALSE(flag);
  MPI_Barrier(comm);
  MPI_Recv(&flag, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

TEST_F(Mpi, ExchangesShiftAroundTheRing) {
  for (const int count : {0, 3, large_count}) {
    std::vector<int> a = data_of(rank, count);
    std::vector<int> b(count);
    const auto expect_shifted = [&](const std::vector<int>& data, int steps) {
      EXPECT_EQ(facts(status), (std::vector{previous, steps, count}));
      EXPECT_TRUE(data == data_of((rank + 4 * size - steps) % size, count));
    };
    MPI_Sendrecv(a.data(), count, MPI_INT, next, 1, b.data(), count, MPI_INT, previous, 1, comm, &status);
    expect_shifted(b, 1);
    MPI_Sendrecv_replace(b.data(), count, MPI_INT, next, 2, previous, 2, comm, &status);
    expect_shifted(b, 2);
    MPI_Isendrecv_c(b.data(), count, MPI_INT, next, 3, a.data(), count, MPI_INT, previous, 3, comm, &request);
    MPI_Waitany(1, &request, &flag, &status);
    expect_shifted(a, 3);
    MPI_Isendrecv_replace(a.data(), count, MPI_INT, next, 4, previous, 4, comm, &request);
    do MPI_Test(&request, &flag, &status);
    while (!flag);
    expect_shifted(a, 4);
  }
}

TEST_F(Mpi, TheNullProcessAnswersAtOnce) {
  const auto take_facts = [&] { return facts(std::exchange(status, {})); };
  int value = 7;
  MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
  MPI_Bsend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
  MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &status);
  EXPECT_EQ(take_facts(), from_nobody);
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
  MPI_Waitall(1, &request, &status);
  EXPECT_EQ(take_facts(), from_nobody);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, comm, &status);
  EXPECT_EQ(take_facts(), from_nobody);
  MPI_Iprobe(MPI_PROC_NULL, 0, comm, &flag, &status);
  EXPECT_EQ(take_facts(), from_nobody);
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Mprobe(MPI_PROC_NULL, 0, comm, &message, MPI_STATUS_IGNORE);
  EXPECT_EQ(message, MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
  EXPECT_EQ(take_facts(), from_nobody);
  EXPECT_EQ(message, MPI_MESSAGE_NULL);
  EXPECT_EQ(value, 7);
}

TEST_F(Mpi, AMatchedProbeHidesItsMessage) {
  for (const int count : {2, large_count}) {
    const std::vector<int> out = data_of(rank, count);
    MPI_Isend(out.data(), count, MPI_INT, next, count, comm, &request);
    MPI_Message message = MPI_MESSAGE_NULL;
    do MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &flag, &message, &status);
    while (!flag);
    EXPECT_EQ(facts(status), (std::vector{previous, count, count}));
    MPI_Iprobe(previous, count, comm, &flag, MPI_STATUS_IGNORE);
    EXPECT_FALSE(flag);

    std::vector<int> in(count);
    MPI_Request receiving = MPI_REQUEST_NULL;
    message = MPI_Message_f2c(MPI_Message_c2f(message));
    MPI_Imrecv(in.data(), count, MPI_INT, &message, &receiving);
    MPI_Wait(&receiving, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(facts(status), (std::vector{previous, count, count}));
    EXPECT_TRUE(in == data_of(previous, count));
  }
}

TEST_F(Mpi, ABufferedSendFreesItsDataAndHoldsItsRoom) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  std::vector<int> data;
  const auto send = [&] { return MPI_Bsend(data.data(), large_count, MPI_INT, next, 0, comm); };
  std::vector<char> room(large_count * sizeof(int) + MPI_BSEND_OVERHEAD);
  for (int round = 0; round < 2; ++round) {
    data = data_of(rank, large_count);
    EXPECT_EQ(send(), MPI_ERR_BUFFER);
    MPI_Buffer_attach(room.data(), static_cast<int>(room.size()));
    EXPECT_EQ(send(), MPI_SUCCESS);
    data.assign(large_count, 0);
    EXPECT_EQ(send(), MPI_ERR_BUFFER);
    MPI_Barrier(comm);
    MPI_Recv(data.data(), large_count, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
    EXPECT_TRUE(data == data_of(previous, large_count));
    void* address = nullptr;
    MPI_Count bytes = 0;
    MPI_Buffer_detach_c(&address, &bytes);
    EXPECT_EQ(address, room.data());
    EXPECT_EQ(bytes, std::ssize(room));
  }
}

TEST_F(Mpi, ThreadsMakeCommunicatorsAndExchangeAtOnce) {
  std::array<MPI_Comm, 4> parents{};
  for (MPI_Comm& parent : parents) MPI_Comm_dup(comm, &parent);
  std::vector<std::jthread> threads;
  threads.reserve(parents.size());
  for (int id = 0; id < 4; ++id) {
    threads.emplace_back([&, id] {
      for (int round = 0; round < 20; ++round) {
        MPI_Comm own = MPI_COMM_NULL;
        MPI_Comm_dup(parents[id], &own);
        for (const MPI_Comm on : {own, comm}) {
          int value = rank * 1000 + id * 100 + round;
          MPI_Sendrecv_replace(&value, 1, MPI_INT, next, id, MPI_ANY_SOURCE, id, on, MPI_STATUS_IGNORE);
          EXPECT_EQ(value, previous * 1000 + id * 100 + round);
        }
        MPI_Comm_free(&own);
      }
      MPI_Comm_free(&parents[id]);
    });
  }
}

TEST_F(Mpi, SharesAProcessWithTheCppApi) {
  const Context context;
  const Worker worker{context};
  EXPECT_EQ(worker.rank(), rank);
  const Request listening = worker.receive({}, any_tag);
  MPI_Sendrecv(nullptr, 0, MPI_INT, next, 0, nullptr, 0, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  EXPECT_FALSE(listening.test());
}

}  // namespace
}  // namespace weft::test
