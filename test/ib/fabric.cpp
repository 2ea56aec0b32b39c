#include "test/ib/fabric.hpp"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "test/support/command.hpp"

namespace weft::test {

void End::sync() const {
  Request sent = peer.send({}, Tag{0});
  worker.receive({}, Tag{0}, {.from = other}).wait();
  sent.wait();
}

void End::connect() const {
  sync();
  EXPECT_EQ(peer.transport(), "ib");
}

void End::transfer(std::size_t size, Memory from, Memory to) {
  const std::uint64_t seed = ++transfers;
  const Payload payload = first ? Payload::filled(size, seed, {from, 3}) : Payload::blank(size, {to, 5});
  (first ? peer.send(payload, tag) : worker.receive(payload, tag, {.from = other})).wait();
  EXPECT_TRUE(payload.holds(seed)) << size << " bytes";
}

std::uint64_t End::counter(std::string_view name) const {
  for (const Counter& one : worker.counters()) {
    if (one.name == name) return one.value;
  }
  ADD_FAILURE() << "there is no counter " << name;
  return 0;
}

void run_ends(std::vector<std::string> environment, const std::function<void(End&)>& body) {
  run_ranks({.environment = std::move(environment)}, [&](Rank& rank) {
    End end{rank};
    end.connect();
    rank.meet();
    body(end);
  });
}

std::string errors_of(const RankOptions& options, const std::function<void(Rank&)>& body) {
  testing::internal::CaptureStderr();
  run_ranks(options, body);
  return testing::internal::GetCapturedStderr();
}

std::string shell(const std::string& command) {
  const CommandResult result = run_command({"sh", "-ec", command});
  EXPECT_EQ(result.status, 0) << command << result;
  return result.out;
}

void Fabric::TearDown() {
  // Taking a link down removes its routes.
  shell(
      "tc qdisc delete dev v0 root || true; tc qdisc delete dev v1 root || true\n"
      "ip link set v0 up; ip route replace 192.0.2.2 dev v0 table 10");
  await([] {
    std::string state0;
    std::string state1;
    std::getline(std::ifstream{"/sys/class/infiniband/rxe0/ports/1/state"}, state0);
    std::getline(std::ifstream{"/sys/class/infiniband/rxe1/ports/1/state"}, state1);
    return state0.ends_with("ACTIVE") && state1.ends_with("ACTIVE");
  });
}

void set_memlock_limit(std::size_t bytes) {
  const rlimit limit{bytes, bytes};
  ASSERT_EQ(::setrlimit(RLIMIT_MEMLOCK, &limit), 0);
}

void enforce_memlock_limit(std::size_t bytes) {
  set_memlock_limit(bytes);
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  ASSERT_EQ(::syscall(SYS_capset, &header, none.data()), 0);
}

std::size_t pinned_bytes() {
  std::ifstream status{"/proc/self/status"};
  std::size_t kib = 0;
  for (std::string word; status >> word && word != "VmPin:";) {
  }
  EXPECT_TRUE(status >> kib);
  return kib << 10;
}

}  // namespace weft::test
