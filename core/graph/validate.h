// The rules of graph.h and op.h, for graphs that did not come from the builder. Later stages take
// them for granted. Stored text depends on them, so they may be loosened and never tightened.
//
// Every ValueId that is passed, as an operand too, must be in the graph already.
#pragma once

#include "core/graph/expansion.h"

namespace wf {

// The node's shape is a claim. The shape that it gets is inferred, and may fix a symbolic size.
ValueId add_validated(Draft& draft, Node node);

void validate_output(const Graph& graph, ValueId value);
void validate_update(const Graph& graph, ValueId input, ValueId value);
void validate_check(const Graph& graph, Check check);

}  // namespace wf
