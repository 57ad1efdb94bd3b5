#include "runtime/cpu/compiler.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <vector>

#include "core/error.h"
#include "runtime/cpu/process.h"
#include "runtime/cpu/processor.h"
#include "runtime/cpu/shared_object.h"
#include "runtime/system/disk_cache.h"
#include "runtime/system/environment.h"
#include "runtime/system/exit_delay.h"
#include "runtime/system/files.h"

namespace wf::cpu {
namespace {

constexpr const char* kSourceFile = "kernel.cpp";
constexpr const char* kObjectFile = "kernel.so";

// GCC and clang both take each of them.
constexpr std::array kArguments = {
    "-std=c++17", "-march=native",
    // With -O3 kernels are no faster, and GCC takes a fifth longer, or thrice as long for many
    // guards.
    "-O2", "-ftree-vectorize", "-fpeel-loops",
    "-ffp-contract=off",  // a value has the same bits wherever it is recomputed
    "-fno-math-errno", "-fno-trapping-math", "-fno-exceptions", "-fno-builtin", "-fPIC", "-shared",
    "-pipe", "-s",
    // To read the C and C++ libraries would take the linker 25 ms. The loader finds memcpy anyway.
    "-nostdlib", "-fno-stack-protector", "-o", kObjectFile, kSourceFile, "-lm", "-lgcc"};

constexpr std::array kCompilerNames = {"c++", "g++", "clang++"};
constexpr const char* kInstallAdvice =
    "install GCC's C++ compiler (`apt-get install g++`, `dnf install gcc-c++`) or clang, or set "
    "WARPFUSE_CXX to the path of one";

bool is_program(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::string search_path() { return environment("PATH").value_or("/usr/local/bin:/usr/bin:/bin"); }

// Relative folders are passed over: a call must not run whatever lies where the host happens to be.
std::optional<std::string> find_on_path(const std::string& name) {
  const std::string folders = search_path() + ':';
  for (size_t start = 0; start < folders.size();) {
    const size_t end = folders.find(':', start);
    std::string path = text("{}/{}", folders.substr(start, end - start), name);
    if (folders[start] == '/' && is_program(path)) return path;
    start = end + 1;
  }
  return std::nullopt;
}

// A last link is kept, since clang and ccache go by the name that they are called by.
std::optional<std::string> find_named(const std::string& name) {
  const size_t slash = name.rfind('/');
  if (slash == std::string::npos) return find_on_path(name);
  if (!is_program(name)) return std::nullopt;
  return name.starts_with('/') ? name : real_path(name.substr(0, slash)) + name.substr(slash);
}

struct Attempt {
  Outcome outcome;
  std::optional<std::string> object;
};

Attempt try_to_compile(const std::string& compiler, const std::string& source,
                       bool optimises = true) {
  const ExitDelay delay;
  const PrivateFolder folder;
  replace_file(folder.path() + "/" + kSourceFile, source, {.owner_only = true});
  std::vector<std::string> arguments = {compiler};
  arguments.insert(arguments.end(), kArguments.begin(), kArguments.end());
  if (!optimises) arguments.emplace_back("-O0");
  Attempt attempt = {run_process(std::move(arguments), folder)};

  // Where the status is lost, the file alone tells.
  const std::string path = folder.path() + "/" + kObjectFile;
  if (attempt.outcome.number != 0 || access(path.c_str(), F_OK) != 0) return attempt;
  if (std::string bytes = read_file(path); is_whole_object(bytes))
    attempt.object = std::move(bytes);
  return attempt;
}

std::string compile(const std::string& compiler, const std::string& source) {
  Attempt attempt = try_to_compile(compiler, source);
  if (attempt.object) return *std::move(attempt.object);

  // Its words depend on its make and on the locale, so a trial tells whose fault it is.
  if (const Attempt trial = try_to_compile(compiler, "int one() { return 1; }\n"); !trial.object) {
    fail(ErrorCode::Unavailable, "cpu: the compiler {} cannot build a shared library; {}. It {}",
         quote(compiler), kInstallAdvice, to_string(trial.outcome));
  }
  // When one of its parts is killed it merely exits, as it does for a source that is wrong.
  if (attempt.outcome.kind == Outcome::Kind::Signalled ||
      attempt.outcome.kind == Outcome::Kind::NotStarted ||
      try_to_compile(compiler, source, /*optimises=*/false).object) {
    fail(ErrorCode::Unavailable,
         "cpu: the compiler {} did not finish, perhaps for want of memory; try again. It {}",
         quote(compiler), to_string(attempt.outcome));
  }
  fail(ErrorCode::Internal, "cpu: the compiler {} refused a kernel. It {}\nThe source was:\n{}",
       quote(compiler), to_string(attempt.outcome), source);
}

}  // namespace

std::string find_compiler() {
  if (const auto chosen = environment("WARPFUSE_CXX")) {
    if (auto path = find_named(*chosen)) return *std::move(path);
    fail(ErrorCode::Unavailable,
         "cpu: WARPFUSE_CXX is {}, which is no program; give the path or the name of a C++ "
         "compiler, with no arguments, or unset it",
         quote(*chosen));
  }
  for (const char* name : kCompilerNames) {
    if (auto path = find_on_path(name)) return *std::move(path);
  }
  fail(ErrorCode::Unavailable,
       "cpu: kernels need a C++ compiler, and there is no c++, g++ or clang++ on the PATH {}; {}",
       quote(search_path()), kInstallAdvice);
}

std::string cache_key(const std::string& compiler, const std::string& source) {
  return text("{} is {}\n{}\n{}\n{}", quote(compiler), file_identity(compiler).value_or("gone"),
              join(kArguments, " ", [](const char* word) { return word; }), processor_identity(),
              source);
}

std::string compile_shared_object(const std::string& source) {
  const std::optional<DiskCache> cache = DiskCache::from_environment();
  const std::string compiler = find_compiler();
  if (!cache) return compile(compiler, source);
  const std::string key = cache_key(compiler, source);
  if (auto object = cache->find(key)) return *std::move(object);
  std::string object = compile(compiler, source);
  cache->store(key, object);
  return object;
}

}  // namespace wf::cpu
