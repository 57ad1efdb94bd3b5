#include "runtime/cuda/nvrtc.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "runtime/cuda/nvrtc_library.h"
#include "runtime/system/disk_cache.h"
#include "runtime/system/exit_delay.h"

namespace wf {
namespace {

struct Option {
  std::string flag;
  // The first NVRTC that has it.
  int major = 0;
  int minor = 0;
};

// What ptxas may give up on with no more than an info line.
struct Promise {
  std::string_view instruction;
  std::string_view broken;  // words of that line
  std::string_view intent;
  std::string_view remedy;
};

constexpr std::array kPromises = {
    // It has five reasons to drop the instruction, C7508 among them.
    Promise{"setmaxnreg", "'setmaxnreg' ignored", "share out a kernel's registers",
            "give the async role more, or leave `registers` out of the schedule"},
    Promise{"wgmma", "instructions are serialized", "let a kernel's matrix products overlap",
            "pin a smaller `tile`, or load=cp_async"}};

bool has_promises(const std::string& source) {
  return std::ranges::any_of(kPromises, [&](const Promise& promise) {
    return source.find(promise.instruction) != std::string::npos;
  });
}

std::vector<Option> options_for(const std::string& source, const Target& target, bool reports) {
  std::vector<Option> options = {
      {"--gpu-architecture=" + target.architecture}, {"--std=c++17"}, {"--fmad=false"}};
  if (reports) options.push_back({"--ptxas-options=-v"});
  // A hit in NVRTC's own cache prints nothing of what ptxas said.
  if (reports || has_promises(source)) options.push_back({"--no-cache", 12, 9});
  // Leaves out the declarations of textures and of the device runtime, which take 5 ms to parse.
  options.push_back({"--minimal", 12, 4});
  return options;
}

// All that decides a cubin. The compiler's identity stands for its version, and so for which of the
// options it is given.
std::string cache_key(const std::string& compiler, const std::string& source,
                      const Target& target) {
  const auto show = [](const Option& option) {
    return text("{} from {}.{}", option.flag, option.major, option.minor);
  };
  const std::string options = join(options_for(source, target, /*reports=*/false), ", ", show);
  return text("{}\n{}\n{}", compiler, options, source);
}

class Compilation {
 public:
  explicit Compilation(const std::string& source) : source_(source) {
    check(nvrtc_.CreateProgram(&program_, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  }
  ~Compilation() { nvrtc_.DestroyProgram(&program_); }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;

  void run(const Target& target, bool reports) {
    const std::vector<Option> wanted = options_for(source_, target, reports);
    std::vector<const char*> options;
    for (const auto& [flag, major, minor] : wanted) {
      if (nvrtc_.at_least(major, minor)) options.push_back(flag.c_str());
    }
    const rtc::Result result =
        nvrtc_.CompileProgram(program_, static_cast<int>(options.size()), options.data());
    // NVRTC registers more handlers when it first compiles.
    if (static std::atomic<bool> has_run = false; !has_run.exchange(true)) delay_exit_handlers();
    if (result == rtc::kSuccess && has_promises(source_)) return check_promises(target);
    if (result == rtc::kSuccess || result == rtc::kOutOfMemory) return check(result);
    if (result == rtc::kInvalidOption || result == rtc::kBuiltinsFailure) {
      fail(ErrorCode::Unavailable,
           "cuda: {} cannot compile for {}; install a whole NVRTC that knows this GPU. It said: {}",
           nvrtc_description(), target.architecture, log());
    }
    fail(ErrorCode::Internal, "cuda: {} refused a kernel for {}:\n{}\nThe source was:\n{}",
         nvrtc_description(), target.architecture, log(), source_);
  }

  std::string cubin() const { return output(nvrtc_.GetCUBINSize, nvrtc_.GetCUBIN); }
  std::string ptx() const { return as_text(output(nvrtc_.GetPTXSize, nvrtc_.GetPTX)); }
  std::string log() const {
    return as_text(output(nvrtc_.GetProgramLogSize, nvrtc_.GetProgramLog));
  }

 private:
  void check(rtc::Result result) const {
    if (result == rtc::kSuccess) return;
    fail(result == rtc::kOutOfMemory ? ErrorCode::OutOfMemory : ErrorCode::Internal,
         "cuda: NVRTC failed with {}", nvrtc_.GetErrorString(result));
  }

  void check_promises(const Target& target) const {
    const std::string said = log();
    for (const Promise& promise : kPromises) {
      if (said.find(promise.broken) == std::string::npos) continue;
      fail(ErrorCode::Internal, "cuda: {} would not {} for {}; {}. It said:\n{}",
           nvrtc_description(), promise.intent, target.architecture, promise.remedy, said);
    }
  }

  std::string output(auto get_size, auto get) const {
    size_t size = 0;
    check(get_size(program_, &size));
    std::string bytes(size, '\0');
    check(get(program_, bytes.data()));
    return bytes;
  }

  static std::string as_text(const std::string& terminated) {
    return terminated.substr(0, terminated.find('\0'));
  }

  ExitDelay delay_;
  const rtc::Library& nvrtc_ = rtc::library();
  const std::string& source_;
  rtc::Program program_ = nullptr;
};

// The first figure that ptxas gives in `unit`, as in "Used 32 registers".
int figure(std::string_view log, std::string_view unit) {
  for (size_t end = log.find(unit); end != std::string_view::npos; end = log.find(unit, end + 1)) {
    const size_t start = log.substr(0, end).find_last_not_of("0123456789") + 1;
    int number = 0;
    if (std::from_chars(log.data() + start, log.data() + end, number).ec == std::errc()) {
      return number;
    }
  }
  fail(ErrorCode::Internal, "cuda: the compiler's report gives no count of{}:\n{}", unit, log);
}

}  // namespace

std::string compile_to_cubin(const std::string& source, const Target& target) {
  const std::optional<DiskCache> cache = DiskCache::from_environment();
  const auto find = [&](const std::optional<std::string>& compiler) {
    return cache && compiler ? cache->find(cache_key(*compiler, source, target)) : std::nullopt;
  };
  if (auto cubin = find(rtc::expected_identity())) return *std::move(cubin);
  // The search may end at another file than was expected, and only that one may be credited.
  const std::optional<std::string>& compiler = rtc::library().identity;
  if (auto cubin = find(compiler)) return *std::move(cubin);

  Compilation compilation(source);
  compilation.run(target, /*reports=*/false);
  std::string cubin = compilation.cubin();
  if (cache && compiler) cache->store(cache_key(*compiler, source, target), cubin);
  return cubin;
}

CompileReport compile_for_report(const std::string& source, const Target& target) {
  Compilation compilation(source);
  compilation.run(target, /*reports=*/true);

  // The kernel's figures come before those of any routine that it calls.
  const std::string log = compilation.log();
  return {.ptx = compilation.ptx(),
          .registers = figure(log, " registers"),
          .spill_bytes = figure(log, " bytes spill stores"),
          .stack_bytes = figure(log, " bytes stack frame")};
}

}  // namespace wf
