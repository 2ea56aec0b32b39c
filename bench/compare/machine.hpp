#pragma once

#include <map>
#include <string>
#include <vector>

namespace weft::compare {

/// Moves this process to a network namespace of its own with only loopback, since the peers listen on every interface.
/// Without the privilege for that it takes a user namespace too. Call it before starting any thread.
void isolate_network();

/// Confines this process, and so all that it starts, to two CPUs: `wanted`, or else the first two that are not threads
/// of one core. Returns them.
std::vector<int> confine_to_two_cores(std::vector<int> wanted);

/// The processor, the kernel, and the inherited variables that tune Weft or a peer.
std::map<std::string, std::string> describe_machine();

}  // namespace weft::compare
