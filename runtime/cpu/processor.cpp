#include "runtime/cpu/processor.h"

#include <array>
#include <cstdint>

#include "core/text.h"

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "runtime/system/files.h"
#endif

namespace wf::cpu {
namespace {

#ifdef __x86_64__

// EAX, EBX, ECX and EDX; zeros for a leaf that the processor lacks.
std::array<uint32_t, 4> cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;
  uint32_t d = 0;
  __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
  return {a, b, c, d};
}

// The registers that the operating system saves, and so lets a program use.
uint32_t enabled_registers() {
  if ((cpuid(1)[2] & bit_OSXSAVE) == 0) return 0;
  uint32_t low = 0;  // NOLINT(misc-const-correctness): the instruction writes it
  asm("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

std::string read_name() {
  std::string name;
  for (const uint32_t leaf : {0x80000002, 0x80000003, 0x80000004}) {
    const auto words = cpuid(leaf);
    name.append(reinterpret_cast<const char*>(words.data()), sizeof(words));
  }
  name.erase(name.find_last_not_of(std::string_view(" \0", 2)) + 1);
  name.erase(0, name.find_first_not_of(' '));
  return name.empty() ? "x86_64" : name;
}

std::string read_features() {
  auto basic = cpuid(1);
  basic[1] = 0;  // the number of the core that answers
  std::string features = text("{:x}", enabled_registers());
  for (const auto& words :
       {cpuid(0), basic, cpuid(7), cpuid(7, 1), cpuid(0x24), cpuid(0x80000001)}) {
    for (const uint32_t word : words) features += text(" {:x}", word);
  }
  return features;
}

#else

std::string read_name() {
  utsname system = {};
  uname(&system);
  return system.machine;
}

std::string read_features() {
  return text("{:x} {:x} {}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2),
              contents_or_nothing("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"));
}

#endif

}  // namespace

std::string processor_name() { return read_name(); }

std::string processor_identity() { return read_name() + ": " + read_features(); }

}  // namespace wf::cpu
