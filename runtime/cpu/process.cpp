#include "runtime/cpu/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <new>
#include <system_error>

#include "core/error.h"
#include "runtime/system/files.h"

namespace wf::cpu {
namespace {

// A file and not a pipe, whose end a fork on another thread could keep open for ever.
constexpr const char* kOutputFile = "output.txt";
constexpr size_t kMostQuotedBytes = 4000;

class SpawnSettings {
 public:
  SpawnSettings() {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
  }
  ~SpawnSettings() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;

  void confine_to(const std::string& folder) {
    check(posix_spawn_file_actions_addchdir_np(&actions_, folder.c_str()));
    check(posix_spawn_file_actions_addopen(&actions_, STDOUT_FILENO, kOutputFile,
                                           O_WRONLY | O_CREAT | O_TRUNC, 0600));
    check(posix_spawn_file_actions_adddup2(&actions_, STDOUT_FILENO, STDERR_FILENO));
    check(posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDONLY, 0));
#if __GLIBC__ == 2 && __GLIBC_MINOR__ >= 34
    check(posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1));
#endif
  }

  // A compiler that ignored SIGCHLD could not wait for its own parts. In a process group of its
  // own, it is spared a Ctrl-C that the host means to survive.
  void reset_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    posix_spawnattr_setflags(
        &attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  }

  // Returns errno.
  int spawn(pid_t& child, std::vector<std::string>& arguments,
            std::vector<std::string>& variables) const {
    return posix_spawn(&child, arguments.front().c_str(), &actions_, &attributes_,
                       pointers_to(arguments).data(), pointers_to(variables).data());
  }

 private:
  static void check(int problem) {
    if (problem != 0) throw std::bad_alloc();
  }

  static std::vector<char*> pointers_to(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
    return pointers;
  }

  posix_spawn_file_actions_t actions_ = {};
  posix_spawnattr_t attributes_ = {};
};

std::vector<std::string> environment_for(const std::string& folder) {
  std::vector<std::string> variables = {"TMPDIR=" + folder};
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("TMPDIR=")) variables.emplace_back(*variable);
  }
  return variables;
}

std::string ending_of(const Outcome& outcome) {
  switch (outcome.kind) {
    case Outcome::Kind::Exited: return text("exited with status {}", outcome.number);
    case Outcome::Kind::Signalled: return text("was ended by signal {}", outcome.number);
    case Outcome::Kind::Lost: return "ended";
    case Outcome::Kind::NotStarted: break;
  }
  return text("could not be started ({})", std::generic_category().message(outcome.number));
}

}  // namespace

Outcome run_process(std::vector<std::string> arguments, const PrivateFolder& folder) {
  SpawnSettings settings;
  settings.confine_to(folder.path());
  settings.reset_signals();
  std::vector<std::string> variables = environment_for(folder.path());
  pid_t child = 0;
  if (const int problem = settings.spawn(child, arguments, variables))
    return {Outcome::Kind::NotStarted, problem};

  // Even when it fails for want of a status, it returns only once the child has ended.
  int status = 0;
  const bool has_status = TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child;
  std::string output = read_file(folder.path() + "/" + kOutputFile);
  if (!has_status) return {Outcome::Kind::Lost, 0, std::move(output)};
  if (WIFSIGNALED(status)) return {Outcome::Kind::Signalled, WTERMSIG(status), std::move(output)};
  return {Outcome::Kind::Exited, WEXITSTATUS(status), std::move(output)};
}

// The output may be in any encoding, and a message is UTF-8.
std::string to_string(const Outcome& outcome) {
  std::string said = ending_of(outcome);
  std::string_view rest = std::string_view(outcome.output).substr(0, kMostQuotedBytes);
  if (!rest.empty()) said += ", and said:";
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    said += "\n  " + quote(line);
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return said;
}

}  // namespace wf::cpu
