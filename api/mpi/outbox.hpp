#pragma once

#include <memory>
#include <weft/endpoint.hpp>

#include "api/mpi/datatype.hpp"

// The outbox holds the sends that read Weft's own copy of their data, and that no request stands for.

namespace weft::mpi {

std::unique_ptr<std::byte[]> packed_copy_of(const TypedBuffer& data);

/// Sends a copy, if the attached buffer has room for it.
void send_buffered(Endpoint to, const TypedBuffer& data, Tag tag);

void keep_until_sent(Request send, std::unique_ptr<std::byte[]> copy);

/// Waits for every send, and throws if one has failed.
void flush_outbox();

}  // namespace weft::mpi
