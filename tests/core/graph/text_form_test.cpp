// What is printed reads back, in whatever way it was stored meanwhile.
#include <random>
#include <set>

#include "core/graph/simplify.h"
#include "tests/core/graph/fixture.h"
#include "tests/core/graph/random_ops.h"

namespace wf {
namespace {

using enum DType;
using enum Op;
using namespace std::string_literals;

const std::string kVersion1 =
#include "version1.inc"
    ;

const std::string kSmall =
    "warpfuse graph 1\n"
    "%0: float32[?, 4] = input 0 \"x\"\n"
    "%1: float32[?, 1] = sum(%0) [1]\n"
    "output 0 \"y\" = %1\n"
    "end\n";

std::string reprinted(std::string_view source) { return to_text(from_text(source).graph()); }

std::string replaced(std::string source, std::string_view old, std::string_view fresh) {
  for (size_t at = 0; (at = source.find(old, at)) != std::string::npos; at += fresh.size()) {
    source.replace(at, old.size(), fresh);
  }
  return source;
}

std::string refusal_of(std::string_view source, ErrorCode code = ErrorCode::Argument) {
  return error_of(code, [&] { from_text(source); });
}

Scalar constant_in(std::string_view type, std::string_view literal) {
  return from_text(text("warpfuse graph 1\n%0: {} = {}\nend", type, literal)).graph()[0].literal;
}

using TextForm = GraphTest;

TEST_F(TextForm, HoldsOriginsNumbersUpdatesAndChecks) {
  const ValueId x = g.input("x", F32, {8});
  const ValueId at = g.scalar_input("", I64);
  g.output("y", g.apply(Square, {x}));
  g.update(x, g.take(x, g.cast(at, U8), 0, OutOfRange::Error));
  EXPECT_EQ(to_text(g.graph()),
            "warpfuse graph 1\n"
            "%0: float32[8] = input 0 \"x\"\n"
            "%1: int64 = input 1\n"
            "%2: float32[8] = multiply(%0, %0) for square\n"
            "%3: uint8[] = astype(%1)\n"
            "%4: int64 = 1 for take\n"
            "%5: int64 = 8 for take\n"
            "%6: int64[] = astype(%3) for take\n"
            "%7: int64[] = index_fault(%6, %5, %4) for take\n"
            "%8: float32[1] = gather(%0, %6) [0] for take\n"
            "%9: float32[] = squeeze(%8) [0] for take\n"
            "%10: int64 = 8 for update\n"
            "%11: float32[8] = broadcast_to(%9, %10) for update\n"
            "output 0 \"y\" = %2\n"
            "update %0 = %11\n"
            "check %7 for take\n"
            "end\n");
  expect_round_trip(g.graph());
}

TEST_F(TextForm, WhateverTheBuilderAndSimplifyMakeReadsBack) {
  std::set<Op> origins;
  for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    g = {};
    for (int call = 0; call < 50; ++call) {
      try_random_op(g, random);
      if (const ValueId last = g.graph().size() - 1; call % 2 == 1) g.output("", last);
    }
    for (const Node& node : g.graph().nodes) origins.insert(node.origin);
    expect_round_trip(g.graph());
    expect_round_trip(simplify(g.graph(), seed % 2 == 0 ? Math::Fast : Math::Precise));
  }
  for (const OpInfo& info : op_table()) {
    EXPECT_TRUE(info.kind != OpKind::Special || origins.contains(info.op)) << info.name;
  }
}

TEST_F(TextForm, AGraphThatWasReadCanBeExtended) {
  const ValueId x = floats({kAny, 4});
  const ValueId rows = g.dim(x, 0);
  g = from_text(to_text(g.graph()));
  const ValueId spread = g.broadcast_to(g.reduce(Sum, x, along({0, 1}), false), {rows});
  EXPECT_EQ(run(spread, {{{2, 4}, {1, 2, 3, 4, 5, 6, 7, 8}}}), (Numbers{36, 36}));
}

TEST_F(TextForm, TheStoredVersion1OpensWhole) {
  const Graph graph = from_text(kVersion1).graph();
  std::string statements = replaced(kVersion1, "\n\n", "\n").insert(0, "\n");
  for (size_t at = 0; (at = statements.find("\n#")) != std::string::npos;) {
    statements.erase(at, statements.find('\n', at + 1) - at);
  }
  EXPECT_EQ("\n" + to_text(graph), statements);
  for (const OpInfo& info : op_table()) {
    EXPECT_EQ(count_of(graph, info.op) > 0, info.op_class != OpClass::Composite) << info.name;
  }
  EXPECT_EQ(graph.inputs[1].name, "a*/\"; #error\n\xff\\ größe");
  const Sizes sizes = resolve_sizes(graph, std::vector<Shape>{{3, 4}, {3, 4}, {}, {8, 4}, {}});
  EXPECT_EQ(sizes.shapes[graph.outputs[1].value], (Shape{6, 4}));
  expect_round_trip(simplify(graph, Math::Fast));
}

TEST_F(TextForm, EveryConstantKeepsItsBits) {
  std::mt19937_64 random(0);
  for (const DType dtype : all_dtypes()) {
    const int width = dtype == Bool ? 1 : 8 * size_of(dtype);
    const uint64_t all = ~uint64_t{0} >> (64 - width);
    const uint64_t sign = uint64_t{1} << (width - 1);
    Graph graph;
    const auto add = [&](uint64_t bits) {
      graph.nodes.push_back({.dtype = dtype, .literal = {dtype, bits & all}});
    };
    if (width <= 8 || compute_dtype(dtype) != dtype) {
      for (uint64_t bits = 0; bits <= all; ++bits) add(bits);
    }
    // Runs of ones at either end make denormals, infinities, and quiet and signalling NaNs.
    for (int shift = 0; shift < width; ++shift) {
      for (const uint64_t bits : {all >> shift, all << shift, (all << shift) + 1, random()}) {
        add(bits);
        add(bits ^ sign);
      }
    }
    expect_round_trip(graph);
  }
}

TEST_F(TextForm, ReadsNumbersAsPeopleWriteThem) {
  EXPECT_EQ(constant_in("float64", "1E3").as_float(), 1000);
  EXPECT_EQ(constant_in("float64", ".5").as_float(), 0.5);
  EXPECT_EQ(constant_in("float16[]", "0.1").bits, 0x2e66u);
  EXPECT_EQ(constant_in("float32[]", "nan").bits, 0x7fc00000u);
  // Just above a tie, which a double would take for the tie itself.
  EXPECT_EQ(constant_in("float32[]", "16777217.0000000001").as_float(), 16777218);
}

TEST_F(TextForm, RefusesAConstantThatItsDTypeCannotHold) {
  const std::pair<const char*, const char*> cases[] = {{"int8[]", "128"},
                                                       {"uint8[]", "-1"},
                                                       {"uint64[]", "-1"},
                                                       {"int64", "9223372036854775808"},
                                                       {"int64", "1.5"},
                                                       {"bool", "1"},
                                                       {"float64", "1e999"},
                                                       {"float32[]", "1e39"},
                                                       {"float32[]", "1e-50"},
                                                       {"float16[]", "70000"},
                                                       {"float16[]", "1e-9"},
                                                       {"float8_e4m3fn[]", "inf"},
                                                       {"float8_e4m3fn[]", "500"},
                                                       {"float64", "1,5"},
                                                       {"float32[]", "nan(0x1)"},
                                                       {"float16[]", "nan(0x7fc07e00)"},
                                                       {"float32[]", "0x3f800000"},
                                                       {"float32[]", "constant()"}};
  for (const auto& [type, literal] : cases) {
    SCOPED_TRACE(literal);
    error_of(ErrorCode::Argument, [&] { constant_in(type, literal); });
  }
}

TEST_F(TextForm, NamesKeepTheirBytesAndStayText) {
  const std::pair<std::string, std::string> cases[] = {
      {"a*/\"; #error", R"("a*/\"; #error")"},
      {"\r\nend\n\t\0"s, R"("\x0d\x0aend\x0a\x09\x00")"},
      {"\\", R"("\\")"},
      {"größe 重み 🙂", "\"größe 重み 🙂\""},
      {"\u0085\u2028", R"("\xc2\x85\xe2\x80\xa8")"},
      {"\xff\x80\xc3(\xe2\x82", R"("\xff\x80\xc3(\xe2\x82")"},
      // Too long a form, a surrogate, and a number past the last code point.
      {"\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80", R"("\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80")"}};
  for (const auto& [name, quoted] : cases) {
    EXPECT_EQ(quote(name), quoted);
    g.output(name, g.input(name, F32, {}));
  }
  for (int byte = 0; byte < 256; ++byte) g.input({static_cast<char>(byte)}, F32, {});
  expect_round_trip(g.graph());
}

TEST_F(TextForm, ReadsTextAsEditorsSaveIt) {
  const std::string variants[] = {
      replaced(kSmall, "\n", "\r\n"),
      replaced(kSmall, "\n", "\r"),
      replaced(kSmall, " ", "\t"),
      replaced(kSmall, " ", "\u00a0"),
      replaced(kSmall, "\n", " \t\n\n  \n    "),
      replaced(kSmall, "\n", " # a \"comment\xff\n#\n"),
      replaced(replaced(kSmall, ", ", ","), " = ", "="),
      "\xef\xbb\xbf" + kSmall,
      "\n# A title\n" + kSmall,
      kSmall.substr(0, kSmall.size() - 1),
  };
  for (const std::string& variant : variants) EXPECT_EQ(reprinted(variant), kSmall) << variant;
}

TEST_F(TextForm, RefusesTextThatWasCutShortAnywhere) {
  for (size_t length = 0; length < kSmall.size() - 1; ++length) {
    EXPECT_THROW(from_text(kSmall.substr(0, length)), Error) << length;
  }
  EXPECT_EQ(refusal_of(replaced(kSmall, "end\n", "")),
            "graph text: it stops before the last line of a graph, \"end\"; part of it is lost");
}

TEST_F(TextForm, ANewerVersionAsksForAnUpgrade) {
  EXPECT_EQ(refusal_of("warpfuse graph 2 whatever it adds\n"),
            "graph text, line 1: the text has version 2, and this warpfuse reads none after 1; "
            "upgrade warpfuse");
}

TEST_F(TextForm, AnErrorGivesThePlaceWhatWasFoundAndWhatWasExpected) {
  const auto refusal = [](std::string_view old, std::string_view fresh) {
    const std::string source = replaced(replaced(kSmall, old, fresh), "\n", "\r\n");
    return replaced(refusal_of(source), "graph text, ", "");
  };
  EXPECT_EQ(refusal("warpfuse graph 1\n", ""),
            "line 1, column 1: found \"%0\", and expected the first line of a graph, "
            "\"warpfuse graph 1\"");
  EXPECT_EQ(refusal("graph 1", "graph 0"),
            "line 1, column 16: found \"0\", and expected a version, from 1 up");
  EXPECT_EQ(refusal("%1:", "%2:"),
            "line 3, column 1: found \"%2\", and expected the next value, %1, or output, update, "
            "check or end");
  EXPECT_EQ(refusal("float32[?, 1]", "f32[?, 1]"),
            "line 3, column 5: found \"f32\", and expected a dtype, such as float32");
  EXPECT_EQ(refusal("[?, 4]", "[-1, 4]"),
            "line 2, column 13: found \"-1\", and expected a size from 0 up, or \"?\"");
  EXPECT_EQ(refusal("sum", "summ"),
            "line 3, column 21: found \"summ\", and expected an op, or a value that float32 holds");
  EXPECT_EQ(refusal("(%0)", "(%1)"),
            "line 3, column 25: found \"%1\", and expected a value that an earlier line defines");
  EXPECT_EQ(refusal("[1]", "[1"),
            "line 3, column 31: found the end of the line, and expected \",\" or \"]\"");
  EXPECT_EQ(refusal("output 0", "output 1"),
            "line 4, column 8: found \"1\", and expected the next position, 0");
  EXPECT_EQ(refusal("\"x\"", "\"é\" é"),
            "line 2, column 33: found \"é\", and expected the end of the line");
  EXPECT_EQ(refusal("\"x\"", "\"x\\\""),
            "line 2, column 33: found the end of the line, and expected the quote that closes the "
            "name");
  EXPECT_EQ(refusal("\"x\"", R"("\q")"),
            R"(line 2, column 30: found "\\q\"", and expected \", \\ or \x and two hexadecimal )"
            "digits");
  EXPECT_EQ(refusal("\"x\"", "\"\xe9\""),
            R"(line 2, column 30: found "\xe9", and expected UTF-8; save the text as that)");
  EXPECT_EQ(refusal("end\n", "end\n" + std::string(1000, 'a')),
            "line 6, column 1: found \"" + std::string(40, 'a') +
                "\"..., and expected only comments after \"end\"");
  EXPECT_EQ(refusal_of("\xff\xfew\0a\0"s),
            "graph text: it seems to be UTF-16 or UTF-32; save it as UTF-8");
}

TEST_F(TextForm, TheMathOptionDecidesOnFastOpsThatWereRead) {
  g.output("", g.apply(Rsqrt, {g.apply(Silu, {floats()})}));
  const Graph fast = from_text(to_text(simplify(g.graph(), Math::Fast))).graph();
  EXPECT_EQ(count_of(fast, FastExp), 1);
  for (const Math math : {Math::Fast, Math::Precise}) {
    EXPECT_EQ(to_text(simplify(fast, math)), to_text(simplify(g.graph(), math)));
  }
}

TEST_F(TextForm, ASizeThatSimplifySettlesIsPrintedAsFixed) {
  const ValueId x = floats();
  g.output("", g.reshape(x, {g.apply(Where, {truth(true), integer(4), g.dim(x, 0)})}));
  const Graph simple = simplify(g.graph(), Math::Fast);
  EXPECT_EQ(simple[simple.outputs[0].value].shape, Shape{4});
  expect_round_trip(simple);
}

TEST_F(TextForm, ASymbolicSizeMayStandForOneThatInferenceFixes) {
  EXPECT_EQ(reprinted(replaced(kSmall, "[?, 1]", "[?, ?]")), kSmall);
}

}  // namespace
}  // namespace wf
