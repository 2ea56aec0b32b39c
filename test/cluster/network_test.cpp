// Each of these changes the network, and so starts a cluster of its own.

#include "test/cluster/lines.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// `both COMMAND` runs it on each host. `launch ARGUMENT...` runs the job with one rank on each, under an mpiexec that
/// is on neither and needs no network. `black_hole DEVICE ADDRESS` loses a host's packets to that address.
constexpr const char* prelude = R"sh(
  both() { for n in 1 2; do ssh node$n "n=$n; $1"; done; }
  on_host='exec nsenter --target "$(cat /run/cluster/node$((PMI_RANK + 1)).pid)" --net --uts "$@"'
  launch() { unshare --net "$MPIEXEC" -n 2 sh -c "$on_host" sh "$JOB" "$@"; }
  black_hole() { both "ip neighbour replace $2.\$((3 - n)) lladdr 02:00:00:00:00:01 dev $1 nud permanent"; }
  connections='ss -Htn state established'
)sh";

CommandResult in_cluster(const std::string& script) {
  return run_command({CLUSTER_RUN, "bash", "-ec", prelude + script},
                     {.environment = {"JOB=" CLUSTER_JOB, "MPIEXEC=" MPIEXEC}, .deadline = std::chrono::seconds{20}});
}

/// Expects a job whose connections all have the one text in their addresses.
void expect_route(const std::string& preparation, const std::string& address) {
  const CommandResult result =
      in_cluster(preparation + R"(; launch show "$connections | awk '{ print \$4 }' | sed 's/:[0-9]*$//' | sort -u")");
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, testing::MatchesRegex("((\\[::ffff:)?" + address + "]?\n)+")) << result;
}

TEST(Network, RanksOfOneLauncherInNamespacesOfTheirOwnUseTcp) {
  expect_lines(in_cluster("launch report"), one_rank_a_host);
}

TEST(Network, ASocketFolderGivesThemSharedMemory) {
  expect_lines(in_cluster("WEFT_SOCKET_DIR=$TMPDIR launch report"),
               {"rank 0 of 2: self shm, no port", "rank 1 of 2: shm self, no port"});
}

TEST(Network, ARankThatLeftTheOthersNamespaceIsToldWhatToSet) {
  expect_failure(in_cluster(R"("$MPIEXEC" -n 2 sh -c "$on_host" sh "$JOB" wait-in-vain true)"),
                 {"rank 0 cannot be reached", "WEFT_SOCKET_DIR"});
}

// The timeout is longer than the test may take, so nothing waits for the dead interface.
TEST(Network, AnInterfaceThatLosesEverythingIsPassedOver) {
  expect_route("export WEFT_LINK_TIMEOUT_S=100; black_hole eth0 192.0.2", "198.51.100.2");
}

TEST(Network, Ipv6AloneIsEnough) {
  expect_route(
      R"(both 'ip -4 address flush dev eth0; ip -4 address flush dev eth1; ip address add 2001:db8::$n/64 dev eth0')",
      "\\[2001:db8::2");
}

TEST(Network, Ipv4AloneIsEnough) {
  expect_lines(in_cluster("both 'echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6'; launch report"), one_rank_a_host);
}

TEST(Network, AKernelWithNoIpv6ServesRanksAndListensAtItsWildcard) {
  expect_lines(in_cluster(R"(
      export CLUSTER_NO_IPV6=1
      launch report
      exec 3< <("$JOB" serve '[::]:0' key 1); server=$!; read -r address <&3
      ssh node2 "$JOB call $address key"
      wait $server)"),
               {one_rank_a_host[0], one_rank_a_host[1], "connected by tcp"});
}

TEST(Network, ASettingNamesTheInterfaceOrSubnet) {
  for (const std::string value : {"eth1", "198.51.100.0/24", "^eth0"}) {
    SCOPED_TRACE(value);
    expect_route("export WEFT_INTERFACES=" + value, "198.51.100.2");
  }
}

TEST(Network, ASettingThatMatchesNothingListsWhatThereIs) {
  expect_failure(in_cluster("WEFT_INTERFACES=ib0 launch report"), {"WEFT_INTERFACES=ib0", "eth1 198.51.100."});
}

TEST(Network, AHostWithVeryManyAddressesStillFitsItsRecord) {
  expect_lines(
      in_cluster(R"(both 'for i in $(seq 60); do echo address add 2001:db8:aaaa:bbbb:cccc:dddd:$i:$n/64 dev docker0
                                   done | ip -batch -'; launch report)"),
      one_rank_a_host);
}

TEST(Network, AnUnreachablePeerIsNamedWithTheAddressesTried) {
  const CommandResult result =
      in_cluster("black_hole eth0 192.0.2; black_hole eth1 198.51.100; WEFT_LINK_TIMEOUT_S=2 launch report");
  expect_failure(result, {"cannot be reached (192.0.2.", "Connection timed out; 198.51.100."});
  EXPECT_THAT(result.err, Not(HasSubstr("203.0.113.1")));
}

TEST(Network, ACutLinkFailsARankThatOnlyWaits) {
  const CommandResult result = in_cluster(R"(
      { declare -f both black_hole; echo 'black_hole eth0 192.0.2; black_hole eth1 198.51.100; echo cut'; } >$TMPDIR/cut
      WEFT_LINK_TIMEOUT_S=2 launch wait-in-vain "bash -e $TMPDIR/cut")");
  EXPECT_EQ(result.out, "cut\n");
  expect_failure(result, {"job: rank ", "cut off", "timed out"});
}

// The decoy has the same port and secret, at the address that both hosts have.
TEST(Network, ClientsReachTheirServerByTcpOrSharedMemory) {
  expect_lines(in_cluster(R"(
      exec 3< <(ssh node2 "$JOB serve 203.0.113.1:7000 key 1"); read -r _ <&3
      exec 4< <("$JOB" serve '[::]:7000' key 3); server=$!; read -r address <&4
      ssh node2 "$JOB call 203.0.113.1:7000,$address key"
      ssh node2 "$JOB call node1:7000 key"
      "$JOB" call "$address" key
      wait $server)"),
               {"connected by tcp", "connected by tcp", "connected by shm"});
}

TEST(Network, AListenerBeyondLoopbackNeedsASecret) {
  expect_failure(in_cluster(R"("$JOB" serve 0.0.0.0:0 '' 0)"), {"needs a secret"});
}

}  // namespace
}  // namespace weft::test
