// Tuning, warming up and profiling through the public header, with real clocks. Nothing here
// depends on which schedule wins.
#include "harness.h"

namespace {

struct Listener {
  std::vector<std::string> messages;
  wf_tune_progress last = {};
  int answer = 0;
  wf_run_options options = {
      .struct_size = sizeof options, .tune_callback = hear, .tune_data = this};

  static int hear(const wf_tune_progress* progress, void* data) {
    auto& listener = *static_cast<Listener*>(data);
    listener.messages.emplace_back(progress->message);
    listener.last = *progress;
    return listener.answer;
  }
};

wf_error* tune(const Owned<wf_program>& program, const Owned<wf_device>& device, const wf_tensor* x,
               const wf_tensor* out, const wf_run_options* options) {
  return wf_program_tune(program.get(), device.get(), &x, 1, &out, 1, options);
}

class Tune : public OnEachDevice {};

TEST_P(Tune, ASearchIsReportedCanBeCancelledAndIsMadeOnce) {
  const auto program = norm_program(64, 0.3125, {{"tune", "true"}});
  const Array x(device, {8, 64}), out(device, {8, 64});
  const auto report = [&] {
    return std::string(wf_plan_report(explain(program, GetParam(), {&x}).get()));
  };

  Listener impatient{.answer = 1};
  EXPECT_TRUE(fails(run(program, device, {&x}, {&out}, &impatient.options), WF_ERROR_CANCELLED,
                    {"callback"}));
  EXPECT_TRUE(mentions(report(), {"not tuned yet"}));

  Listener listener;
  ok(tune(program, device, &x, &out, &listener.options));
  const wf_tune_progress& last = listener.last;
  EXPECT_EQ(last.struct_size, sizeof last);
  EXPECT_EQ(last.finished, 1);
  EXPECT_TRUE(0 < last.tried && last.tried <= last.limit);
  EXPECT_TRUE(0 < last.best_seconds && last.best_seconds <= last.default_seconds);
  EXPECT_EQ(out.read(), ramp(8 * 64));
  const std::string& message = listener.messages.back();
  EXPECT_TRUE(mentions(report(), {message.substr(message.rfind("tuned"))}));

  const wf_stats before = stats();
  ok(run(program, device, {&x}, {&out}, &impatient.options));
  EXPECT_EQ(stats().launches, before.launches + 1);
  EXPECT_EQ(stats().compiles, before.compiles);
  EXPECT_TRUE(all_close(out.read(), plain_norm(x.read(), 64, 0.3125)));
}

TEST_P(Tune, AWarmUpCompilesWithoutDataAndLeavesASearchToTheCall) {
  const Array x(device, {8, 64}), out(device, {8, 64});
  wf_tensor form = static_cast<const wf_tensor&>(x);
  form.data = nullptr;
  const wf_tensor* const tensor = &form;
  const wf_stats before = stats();
  ok(wf_program_warm_up(norm_program(64, 0.4375, {{"tune", "true"}}).get(), device.get(), &tensor,
                        1, &tensor, 1));
  EXPECT_EQ(stats().compiles, before.compiles);

  const auto program = norm_program(64, 0.4375);
  ok(wf_program_warm_up(program.get(), device.get(), &tensor, 1, &tensor, 1));
  EXPECT_EQ(stats().compiles, before.compiles + 1);
  EXPECT_EQ(stats().launches, before.launches);
  ok(run(program, device, {&x}, {&out}));
  EXPECT_EQ(stats().plans, before.plans + 1);
  EXPECT_EQ(stats().compiles, before.compiles + 1);
  EXPECT_TRUE(all_close(out.read(), plain_norm(x.read(), 64, 0.4375)));
}

TEST_P(Tune, AProfileChecksItsCallAndNamesItsKeys) {
  const auto program = norm_program(64, 0.3125);
  const Array x(device, {8, 64}), out(device, {8, 64});
  const auto profile = [&](const wf_tensor* input, const wf_tensor* output) {
    return make(wf_plan_release, wf_program_profile, program.get(), device.get(), &input, 1,
                &output, 1, nullptr);
  };
  wf_tensor absent = static_cast<const wf_tensor&>(x);
  absent.data = nullptr;
  EXPECT_THROW(profile(&absent, &out), std::runtime_error);

  const auto plan = profile(&x, &out);
  EXPECT_EQ(out.read(), ramp(8 * 64));
  double seconds = 0;
  ok(wf_plan_kernel_measurement(plan.get(), 0, "seconds", &seconds));
  EXPECT_GT(seconds, 0);
  EXPECT_TRUE(fails(wf_plan_measurement(plan.get(), "time", &seconds), WF_ERROR_ARGUMENT,
                    {"\"time\"", "seconds, copy_bandwidth"}));
  EXPECT_TRUE(fails(wf_plan_kernel_measurement(plan.get(), 1, "seconds", &seconds),
                    WF_ERROR_ARGUMENT, {"no kernel 1"}));
}

INSTANTIATE_TEST_SUITE_P(On, Tune, testing::Values("cpu", "cuda"),
                         [](const auto& each) { return each.param; });

TEST(TuneOption, ItIsNeededToTuneAndContradictsCompileNever) {
  const auto device = open_device("sim");
  const Array x(device, {8, 64}), out(device, {8, 64});
  EXPECT_TRUE(fails(tune(norm_program(64, 1), device, &x, &out, nullptr), WF_ERROR_ARGUMENT,
                    {"tune=true"}));
  try {
    norm_program(64, 1, {{"tune", "true"}, {"compile", "never"}});
    ADD_FAILURE() << "both were accepted";
  } catch (const std::runtime_error& error) {
    EXPECT_TRUE(mentions(error.what(), {"tune=true", "compile=never"}));
  }
}

}  // namespace
