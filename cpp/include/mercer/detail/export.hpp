#pragma once

// Marks what a shared build exports. Everything else is hidden.
#define MERCER_API __attribute__((visibility("default")))
