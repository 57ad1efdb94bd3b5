// An error that is a bug of ours carries what it takes to meet the bug again.
#pragma once

#include <string_view>

#include "runtime/options.h"
#include "runtime/signature.h"

namespace wf {

// Call it while handling an exception. A user's error and a lack of memory are thrown as they are.
// Anything else becomes an Internal error that ends with the graph's text, whose comments give the
// options and as much as there is of a target and a call.
[[noreturn]] void rethrow_with_reproducer(const Graph& graph, const Options& options,
                                          std::string_view target = {}, const Call& call = {});

}  // namespace wf
