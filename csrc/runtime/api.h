#pragma once

// Marks what the runtime library exports to the bindings and to the kernel libraries.
#define SAMPAN_API __attribute__((visibility("default")))
