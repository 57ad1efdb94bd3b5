// The parts of the header that need no graph: layouts, tables, versions and null handles.
#include <dlfcn.h>
#include <dlpack/dlpack.h>

#include <cstddef>
#include <set>

#include "harness.h"

namespace {

TEST(Header, ATensorHasTheLayoutOfDLTensor) {
  EXPECT_EQ(sizeof(wf_tensor), sizeof(DLTensor));
#define EXPECT_SAME_FIELD(field)                                    \
  EXPECT_EQ(offsetof(wf_tensor, field), offsetof(DLTensor, field)); \
  EXPECT_EQ(sizeof(wf_tensor{}.field), sizeof(DLTensor{}.field))
  EXPECT_SAME_FIELD(data);
  EXPECT_SAME_FIELD(device.device_type);
  EXPECT_SAME_FIELD(device.device_id);
  EXPECT_SAME_FIELD(ndim);
  EXPECT_SAME_FIELD(dtype.code);
  EXPECT_SAME_FIELD(dtype.bits);
  EXPECT_SAME_FIELD(dtype.lanes);
  EXPECT_SAME_FIELD(shape);
  EXPECT_SAME_FIELD(strides);
  EXPECT_SAME_FIELD(byte_offset);
#undef EXPECT_SAME_FIELD
  EXPECT_EQ(int{WF_DL_CPU}, int{kDLCPU});
  EXPECT_EQ(int{WF_DL_CUDA}, int{kDLCUDA});
  EXPECT_EQ(int{WF_DL_CUDA_HOST}, int{kDLCUDAHost});
  EXPECT_EQ(int{WF_DL_CUDA_MANAGED}, int{kDLCUDAManaged});
}

TEST(Header, TheLibraryHasItsVersion) { EXPECT_EQ(wf_version(), WF_VERSION); }

TEST(Dtypes, HaveNumPysNamesAndDLPacksCodes) {
  // The codes given as numbers are newer than some distributions' dlpack.h.
  const struct {
    wf_dtype dtype;
    const char* name;
    int code, bits;
  } table[] = {{WF_BOOL, "bool", 6, 8},
               {WF_INT8, "int8", kDLInt, 8},
               {WF_INT16, "int16", kDLInt, 16},
               {WF_INT32, "int32", kDLInt, 32},
               {WF_INT64, "int64", kDLInt, 64},
               {WF_UINT8, "uint8", kDLUInt, 8},
               {WF_UINT16, "uint16", kDLUInt, 16},
               {WF_UINT32, "uint32", kDLUInt, 32},
               {WF_UINT64, "uint64", kDLUInt, 64},
               {WF_FLOAT16, "float16", kDLFloat, 16},
               {WF_BFLOAT16, "bfloat16", kDLBfloat, 16},
               {WF_FLOAT32, "float32", kDLFloat, 32},
               {WF_FLOAT64, "float64", kDLFloat, 64},
               {WF_FLOAT8_E4M3FN, "float8_e4m3fn", 10, 8},
               {WF_FLOAT8_E5M2, "float8_e5m2", 12, 8}};
  for (const auto& [dtype, name, code, bits] : table) {
    EXPECT_STREQ(wf_dtype_name(dtype), name);
    EXPECT_EQ(wf_dtype_size(dtype), bits / 8);
    const wf_dl_dtype described = wf_dtype_to_dl(dtype);
    EXPECT_EQ(described.code, code) << name;
    EXPECT_EQ(described.bits, bits) << name;
    EXPECT_EQ(described.lanes, 1) << name;
    EXPECT_EQ(wf_dtype_from_dl(described), dtype);
  }
}

TEST(Dtypes, OtherNumbersAndCodesAreNone) {
  for (const wf_dtype none : {0, -1, 16, 256 + WF_FLOAT32}) {
    EXPECT_STREQ(wf_dtype_name(none), "");
    EXPECT_EQ(wf_dtype_size(none), 0);
    EXPECT_EQ(wf_dtype_to_dl(none).lanes, 0);
  }
  EXPECT_EQ(wf_dtype_from_dl({kDLComplex, 64, 1}), 0);
  EXPECT_EQ(wf_dtype_from_dl({kDLFloat, 32, 4}), 0);
}

TEST(OpTable, EachOpIsAppliedAsItsKindSays) {
  Graph graph;
  const wf_value* integers = graph.input("i", {4}, WF_INT32);
  std::set<std::string> names;
  for (size_t i = 0; i < wf_op_count(); ++i) {
    const std::string name = wf_op_name(i);
    SCOPED_TRACE(name);
    EXPECT_TRUE(names.insert(name).second);
    EXPECT_STRNE(wf_op_summary(i), "");
    switch (wf_op_get_kind(i)) {
      case WF_OP_UNARY: graph.add(wf_unary, name.c_str(), integers); break;
      case WF_OP_BINARY: graph.add(wf_binary, name.c_str(), integers, integers); break;
      case WF_OP_REDUCTION:
        graph.add(wf_reduce, name.c_str(), graph.input("x", {4}), nullptr, WF_ALL_AXES, 0);
        break;
      case WF_OP_SPECIAL: EXPECT_NE(dlsym(RTLD_DEFAULT, ("wf_" + name).c_str()), nullptr); break;
      default: ADD_FAILURE() << "it has no kind";
    }
  }
  for (const char* name : {"exp", "add", "sum", "rms_norm"}) EXPECT_TRUE(names.contains(name));
  EXPECT_STREQ(wf_op_name(wf_op_count()), "");
  EXPECT_STREQ(wf_op_summary(wf_op_count()), "");
  EXPECT_EQ(wf_op_get_kind(wf_op_count()), 0);
}

TEST(Options, AnUnknownKeyListsEveryKey) {
  std::vector<std::string> keys;
  for (size_t i = 0; i < wf_option_count(); ++i) {
    keys.emplace_back(wf_option_key(i));
    EXPECT_STRNE(wf_option_help(i), "");
  }
  EXPECT_STREQ(wf_option_key(wf_option_count()), "");
  EXPECT_STREQ(wf_option_help(wf_option_count()), "");
  const auto options = make(wf_options_release, wf_options_create);
  keys.insert(keys.end(), {"\"speed\"", "math", "schedule.threads", "sim.seed"});
  EXPECT_TRUE(fails(wf_options_set(options.get(), "speed", "high"), WF_ERROR_ARGUMENT, keys));
}

TEST(Stats, FillOnlyTheFieldsThatBothSidesKnow) {
  wf_stats older = {offsetof(wf_stats, compiles), 99999999, 77, 88};
  ok(wf_stats_get(&older));
  EXPECT_EQ(older.plans, stats().plans);
  EXPECT_EQ(older.compiles, 77);
  EXPECT_EQ(older.launches, 88);

  struct {
    wf_stats known;
    uint64_t later;
  } newer = {{sizeof newer, 0, 0, 99999999}, 55};
  ok(wf_stats_get(&newer.known));
  EXPECT_EQ(newer.known.struct_size, sizeof newer);
  EXPECT_EQ(newer.known.launches, stats().launches);
  EXPECT_EQ(newer.later, 55);

  wf_stats unset = {};
  EXPECT_TRUE(fails(wf_stats_get(&unset), WF_ERROR_ARGUMENT, {"stats->struct_size is 0"}));
}

TEST(NullHandles, GiveZeroWhereNothingCanFail) {
  EXPECT_EQ(wf_error_get_code(nullptr), 0);
  EXPECT_STREQ(wf_error_message(nullptr), "");
  EXPECT_EQ(wf_value_dtype(nullptr), 0);
  EXPECT_EQ(wf_value_rank(nullptr), 0);
  EXPECT_EQ(wf_value_shape(nullptr), nullptr);
  EXPECT_EQ(wf_value_is_number(nullptr), 0);
  EXPECT_STREQ(wf_text_data(nullptr), "");
  EXPECT_EQ(wf_text_size(nullptr), 0);
  EXPECT_EQ(wf_graph_input_count(nullptr), 0);
  EXPECT_EQ(wf_graph_output_count(nullptr), 0);
  EXPECT_STREQ(wf_device_name(nullptr), "");
  EXPECT_STREQ(wf_device_description(nullptr), "");
  EXPECT_STREQ(wf_device_target(nullptr), "");
  EXPECT_EQ(wf_device_to_dl(nullptr).device_type, 0);
  EXPECT_EQ(wf_program_input_count(nullptr), 0);
  EXPECT_EQ(wf_program_output_count(nullptr), 0);
  EXPECT_EQ(wf_program_output_dtype(nullptr, 0), 0);
  EXPECT_EQ(wf_program_output_rank(nullptr, 0), 0);
  EXPECT_STREQ(wf_plan_report(nullptr), "");
  EXPECT_EQ(wf_plan_scratch_size(nullptr), 0);
  EXPECT_EQ(wf_plan_kernel_count(nullptr), 0);
  EXPECT_EQ(wf_buffer_data(nullptr), nullptr);
  EXPECT_EQ(wf_buffer_size(nullptr), 0);
  EXPECT_EQ(wf_stream_native(nullptr), nullptr);
}

// Calls the function with 0 or NULL for every parameter.
template <typename... Parameters>
wf_error* call_with_nulls(wf_error* (*function)(Parameters...)) {
  return function(Parameters()...);
}

TEST(NullHandles, AreErrorsThatNameTheFunction) {
#define EXPECT_REFUSED(function) \
  EXPECT_TRUE(fails(call_with_nulls(function), WF_ERROR_ARGUMENT, {#function ": ", " is NULL"}))
  EXPECT_REFUSED(wf_graph_create);
  EXPECT_REFUSED(wf_input);
  EXPECT_REFUSED(wf_constant_float);
  EXPECT_REFUSED(wf_output);
  EXPECT_REFUSED(wf_update);
  EXPECT_REFUSED(wf_value_evaluate);
  EXPECT_REFUSED(wf_graph_to_text);
  EXPECT_REFUSED(wf_graph_from_text);
  EXPECT_REFUSED(wf_graph_input);
  EXPECT_REFUSED(wf_graph_output);
  EXPECT_REFUSED(wf_graph_input_name);
  EXPECT_REFUSED(wf_graph_output_name);
  EXPECT_REFUSED(wf_graph_input_update);
  EXPECT_REFUSED(wf_options_create);
  EXPECT_REFUSED(wf_options_set);
  EXPECT_REFUSED(wf_device_open);
  EXPECT_REFUSED(wf_cpu_threads);
  EXPECT_REFUSED(wf_cuda_device_count);
  EXPECT_REFUSED(wf_cuda_driver_info);
  EXPECT_REFUSED(wf_nvrtc_info);
  EXPECT_REFUSED(wf_nvrtc_add_folder);
  EXPECT_REFUSED(wf_program_create);
  EXPECT_REFUSED(wf_program_output_shapes);
  EXPECT_REFUSED(wf_program_scratch_size);
  EXPECT_REFUSED(wf_program_run);
  EXPECT_REFUSED(wf_program_explain);
  EXPECT_REFUSED(wf_plan_kernel_text);
  EXPECT_REFUSED(wf_plan_kernel_number);
  EXPECT_REFUSED(wf_program_warm_up);
  EXPECT_REFUSED(wf_program_profile);
  EXPECT_REFUSED(wf_plan_to_html);
  EXPECT_REFUSED(wf_plan_measurement);
  EXPECT_REFUSED(wf_plan_kernel_measurement);
  EXPECT_REFUSED(wf_stats_get);
  EXPECT_REFUSED(wf_buffer_create);
  EXPECT_REFUSED(wf_buffer_write);
  EXPECT_REFUSED(wf_buffer_read);
  EXPECT_REFUSED(wf_stream_create);
  EXPECT_REFUSED(wf_device_synchronize);
  EXPECT_REFUSED(wf_device_poll);
  EXPECT_REFUSED(wf_timer_create);
  EXPECT_REFUSED(wf_timer_start);
  EXPECT_REFUSED(wf_timer_stop);
  EXPECT_REFUSED(wf_timer_seconds);
#undef EXPECT_REFUSED
}

}  // namespace
