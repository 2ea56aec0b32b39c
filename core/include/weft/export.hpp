#pragma once

/// Marks what libweft exports. Everything else is hidden.
#define WEFT_API __attribute__((visibility("default")))
