#pragma once

/// Marks what libweft exports. Everything else is hidden.
#define WEFT_API [[gnu::visibility("default")]]
