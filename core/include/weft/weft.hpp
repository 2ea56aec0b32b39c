#pragma once

#include <weft/buffer.hpp>
#include <weft/collectives.hpp>
#include <weft/connection.hpp>
#include <weft/context.hpp>
#include <weft/endpoint.hpp>
#include <weft/envelope.hpp>
#include <weft/error.hpp>
#include <weft/group.hpp>
#include <weft/grouping.hpp>
#include <weft/memory.hpp>
#include <weft/reduction.hpp>
#include <weft/request.hpp>
#include <weft/settings.hpp>
#include <weft/worker.hpp>
