// Graphs as text, and the ports of a graph.
#include "harness.h"

namespace {

template <typename Create, typename... Args>
std::string string_from(Create create, Args... arguments) {
  const auto text = make(wf_text_release, create, arguments...);
  EXPECT_EQ(wf_text_data(text.get())[wf_text_size(text.get())], '\0');
  return {wf_text_data(text.get()), wf_text_size(text.get())};
}

// Multiplies "x" in place by a nameless scalar, and gives its old row sums as "sums".
std::string scaling_text() {
  Graph graph;
  const wf_value* x = graph.input("x", {WF_SYMBOLIC, 2});
  const wf_value* scale = graph.add(wf_scalar_input, nullptr, WF_FLOAT64);
  graph.add(wf_update, x, graph.add(wf_binary, "multiply", x, scale));
  ok(wf_output(graph.get(), "sums", graph.sum(x, 1)));
  return string_from(wf_graph_to_text, graph.get());
}

Owned<wf_graph> parse(const std::string& text) {
  return make(wf_graph_release, wf_graph_from_text, text.data(), text.size());
}

TEST(Text, AParsedGraphRunsAndPrintsTheSame) {
  const auto graph = parse(scaling_text());
  EXPECT_EQ(string_from(wf_graph_to_text, graph.get()), scaling_text());

  const auto device = open_device("sim");
  const auto program = make(wf_program_release, wf_program_create, graph.get(), nullptr);
  Array x(device, {2, 2}), sums(device, {2, 1});
  x.write({1, 2, 3, 4});
  double factor = 10;
  const wf_tensor scale = host_scalar(&factor, WF_FLOAT64);
  ok(run(program, device, {&x, &scale}, {&sums}));
  EXPECT_EQ(x.read(), (Floats{10, 20, 30, 40}));
  EXPECT_EQ(sums.read(), (Floats{3, 7}));
}

TEST(Text, AParsedGraphDescribesItsPorts) {
  const auto graph = parse(scaling_text());
  const auto value = [&](auto find, size_t position) {
    return make(wf_value_release, find, graph.get(), position);
  };
  EXPECT_EQ(wf_graph_input_count(graph.get()), 2);
  EXPECT_EQ(wf_graph_output_count(graph.get()), 1);
  EXPECT_EQ(string_from(wf_graph_input_name, graph.get(), 0), "x");
  EXPECT_EQ(string_from(wf_graph_input_name, graph.get(), 1), "");
  EXPECT_EQ(string_from(wf_graph_output_name, graph.get(), 0), "sums");
  EXPECT_EQ(wf_value_shape(value(wf_graph_input, 0).get())[1], 2);
  EXPECT_TRUE(wf_value_is_number(value(wf_graph_input, 1).get()));
  EXPECT_EQ(wf_value_shape(value(wf_graph_output, 0).get())[1], 1);
  EXPECT_EQ(wf_value_rank(value(wf_graph_input_update, 0).get()), 2);
  EXPECT_FALSE(value(wf_graph_input_update, 1));

  wf_value* result = nullptr;
  EXPECT_TRUE(fails(wf_graph_input_update(graph.get(), 2, &result), WF_ERROR_ARGUMENT,
                    {"wf_graph_input_update: position is 2", "2 inputs"}));
  EXPECT_TRUE(fails(wf_graph_output(graph.get(), 1, &result), WF_ERROR_ARGUMENT, {"1 outputs"}));
}

TEST(Text, OnlyTheGivenBytesAreRead) {
  const std::string text = scaling_text(), longer = text + "nonsense";
  const auto graph = make(wf_graph_release, wf_graph_from_text, longer.data(), text.size());
  EXPECT_EQ(wf_graph_output_count(graph.get()), 1);

  wf_graph* refused = nullptr;
  EXPECT_TRUE(fails(wf_graph_from_text(longer.data(), longer.size(), &refused), WF_ERROR_ARGUMENT,
                    {"line"}));
  EXPECT_TRUE(fails(wf_graph_from_text(nullptr, 0, &refused), WF_ERROR_ARGUMENT, {"line"}));
  EXPECT_TRUE(
      fails(wf_graph_from_text(nullptr, 1, &refused), WF_ERROR_ARGUMENT, {"source is NULL"}));
  EXPECT_EQ(refused, nullptr);
}

}  // namespace
