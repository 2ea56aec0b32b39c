#pragma once

#include <memory>
#include <weft/endpoint.hpp>

// The outbox holds the sends that read Weft's own copy of their data, and that no request stands for.

namespace weft::mpi {

std::unique_ptr<std::byte[]> copy_of(ConstBuffer data);

/// Sends a copy, if the attached buffer has room for it.
void send_buffered(Endpoint to, ConstBuffer data, Tag tag);

void keep_until_sent(Request send, std::unique_ptr<std::byte[]> copy);

/// Waits for every send, and throws if one has failed.
void flush_outbox();

}  // namespace weft::mpi
