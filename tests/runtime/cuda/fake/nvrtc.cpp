// An NVRTC small enough to copy and replace. Its "cubin" names the process that compiled it, and
// then the options and the source.
#include <unistd.h>

#include <string>

#include "runtime/cuda/api.h"

namespace wf::rtc {

struct OpaqueProgram {
  std::string source;
  std::string cubin;
  std::string log;
};

namespace {

Result give(size_t size, size_t* to) {
  *to = size;
  return kSuccess;
}

Result give(const std::string& bytes, char* to) {
  bytes.copy(to, bytes.size());
  return kSuccess;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Result nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return kSuccess;
}
const char* nvrtcGetErrorString(Result) { return "FAKE_ERROR"; }

Result nvrtcCreateProgram(Program* program, const char* source, const char*, int,
                          const char* const*, const char* const*) {
  *program = new OpaqueProgram{source};
  return kSuccess;
}
Result nvrtcDestroyProgram(Program* program) {
  delete *program;
  return kSuccess;
}

Result nvrtcCompileProgram(Program program, int count, const char* const* options) {
  program->cubin = std::to_string(getpid()) + "\n";
  for (int i = 0; i < count; ++i) program->cubin.append(options[i]).append("\n");
  program->cubin += program->source;
  if (program->source == "setmaxnreg") program->log = "'setmaxnreg' ignored";
  return program->source == "#error" ? 6 : kSuccess;
}

Result nvrtcGetProgramLogSize(Program p, size_t* size) { return give(p->log.size(), size); }
Result nvrtcGetProgramLog(Program p, char* to) { return give(p->log, to); }
Result nvrtcGetPTXSize(Program, size_t* size) { return give(0, size); }
Result nvrtcGetPTX(Program, char*) { return kSuccess; }
Result nvrtcGetCUBINSize(Program p, size_t* size) { return give(p->cubin.size(), size); }
Result nvrtcGetCUBIN(Program p, char* to) { return give(p->cubin, to); }
}
#pragma GCC visibility pop

}  // namespace wf::rtc
