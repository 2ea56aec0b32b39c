#include "floors.h"

const Workload workloads[] = {
    {"shared_line", "", "ns", 2, shared_line, "half a round trip, both directions in one cache line"},
    {"two_rings", "", "ns", 2, two_rings, "half a round trip of 8 bytes, through a ring each way"},
    {"ring_rate", "", "M/s", 2, ring_rate, "64 messages of 8 bytes through a ring, and a reply"},
    {"attached", "size=1M,window=4", "GB/s", 2, attached_copy, "both sides copy half, by cross-memory attach"},
    {"mapped", "size=1M,window=4", "GB/s", 2, mapped_copy, "both sides copy half of memory that both have mapped"},
    {"pipeline", "size=64K", "ns", 2, pipeline, "half a round trip with two copies, writing and reading every byte"},
    {"columns", "count=4096,stride=4", "ns", 2, columns, "both sides pack a column of doubles, and unpack the other"},
    {"yield_ring", "", "ns", 2, yield_ring, "one step round a ring of eight processes that yield"},
    {"line_barrier", "", "ns", 2, line_barrier, "a barrier of two, in one cache line"},
    {"yield_barrier", "", "ns", 2, yield_barrier, "a barrier of eight processes that yield"},
    {"tcp_latency", "", "ns", 2, tcp_latency, "half a round trip of 8 bytes on loopback"},
    {"tcp_rate", "", "M/s", 2, tcp_rate, "64 messages of 8 bytes in one write, and a reply"},
    {0},
};

int main(int argc, char** argv) { return run_workloads(argc, argv); }
