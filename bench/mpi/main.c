#include "workloads.h"

const Workload workloads[] = {
    {"latency", "size=8,touch=0,alloc_mem=0", "ns", 2, latency, "half a blocking round trip"},
    {"rate", "size=8,window=64,threads=1,alloc_mem=0", "M/s", 2, rate, "windows of nonblocking sends, and a reply"},
    {"bandwidth", "size=1M,window=4,threads=1,alloc_mem=0", "GB/s", 2, bandwidth, "the same, in bytes"},
    {"reverse", "size=8,window=4096", "ns", 2, reverse, "posted receives, matched last to first"},
    {"ring", "size=8", "ns", 0, ring, "every rank sends to the next and receives from the one before"},
    {"wildcard", "size=8,threads=4", "ns", 2, wildcard, "a ping-pong for each thread, from any source"},
    {"self", "size=8,threads=2", "ns", 1, self, "each thread sends to its own rank, on its own communicator"},
    {"idle", "wait_ms=500", "%", 2, idle, "the CPU that a waiting rank uses"},
    {"overlap", "size=4M,wait_ms=200", "ns", 2, overlap, "the delivery of a send while its sender computes"},
    {"flood", "size=1K,count=1000000,wait_ms=2000", "MiB", 2, flood, "the peak memory of a busy, flooded rank"},
    {"barrier", "", "ns", 0, barrier, "MPI_Barrier"},
    {"allreduce", "size=8", "ns", 0, allreduce, "a sum of doubles"},
    {"broadcast", "size=1M", "ns", 0, broadcast, "the root taking turns"},
    {"alltoall", "size=1K", "ns", 0, alltoall, "so many bytes for each pair"},
    {"split", "", "ns", 0, split, "split a communicator and free it"},
    {"strided", "count=4096,stride=4", "ns", 2, strided, "exchange doubles through a vector type"},
    {"spawn", "", "ns", 1, spawn, "spawn a process, trade a number, disconnect"},
    {0},
};

int main(int argc, char** argv) {
  return argc == 2 && !strcmp(argv[1], SPAWNED_FLAG) ? serve_parent() : run_workloads(argc, argv);
}
