#include "runtime/cpu/shared_object.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/error.h"
#include "runtime/cpu/private_folder.h"
#include "runtime/system/descriptor.h"
#include "runtime/system/digest.h"
#include "runtime/system/files.h"

namespace wf::cpu {
namespace {

// Given a path that it has seen, the loader returns the object that it loaded then, although the
// numbers of descriptors are used again. So the slashes and dots of this path spell the digest of
// the bytes, and two paths are equal only if their objects are.
std::string path_for(std::string_view bytes, std::string folder, const std::string& file) {
  for (const char byte : digest_of(bytes)) {
    for (int bit = 0; bit < 8; ++bit) folder += (byte >> bit & 1) != 0 ? "/." : "/";
  }
  return folder + "/" + file;
}

void* open_object(std::string_view bytes, const std::string& folder, const std::string& file) {
  const std::string path = path_for(bytes, folder, file);
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
  std::string reason = dlerror();
  if (reason.starts_with(path)) reason.replace(0, path.size(), folder + "/" + file);
  fail(ErrorCode::Unavailable, "{}", quote(reason));
}

void* load_from_memory(std::string_view bytes) {
  const Descriptor file(memfd_create("warpfuse-kernel", MFD_CLOEXEC));
  if (file.get() < 0 || !file.write_all(bytes))
    fail(ErrorCode::Unavailable, "memfd_create: {}", std::generic_category().message(errno));
  // A debugger opens the path too, and to it "self" would mean its own descriptors.
  return open_object(bytes, real_path("/proc/self") + "/fd", std::to_string(file.get()));
}

void* load_from_file(std::string_view bytes, const std::string& place) {
  const PrivateFolder folder({place});
  replace_file(folder.path() + "/kernel.so", bytes, {.owner_only = true});
  return open_object(bytes, folder.path(), "kernel.so");
}

void* load(std::string_view bytes) {
  std::string failures;
  const auto attempt = [&](const auto& way) -> void* {
    try {
      return way();
    } catch (const Error& error) {
      failures += text("\n  {}", error.what());
      return nullptr;
    }
  };
  if (void* handle = attempt([&] { return load_from_memory(bytes); })) return handle;
  for (const std::string& place : temporary_places()) {
    if (void* handle = attempt([&] { return load_from_file(bytes, place); })) return handle;
  }
  fail(ErrorCode::Unavailable,
       "cpu: cannot load a compiled kernel; set TMPDIR to a folder in which files may be written "
       "and run. Tried:{}",
       failures);
}

}  // namespace

// Linkers put the table of sections last.
bool is_whole_object(std::string_view bytes) {
  ElfW(Ehdr) header = {};
  if (bytes.size() < sizeof(header) || !bytes.starts_with(ELFMAG)) return false;
  std::memcpy(&header, bytes.data(), sizeof(header));
  return header.e_shoff + size_t{header.e_shnum} * header.e_shentsize <= bytes.size();
}

SharedObject::SharedObject(std::string_view bytes) : handle_(load(bytes)) {}

SharedObject::Function SharedObject::function(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) fail(ErrorCode::Internal, "cpu: a compiled kernel lacks {}", name);
  return reinterpret_cast<Function>(address);
}

void SharedObject::Unload::operator()(void* handle) const { dlclose(handle); }

}  // namespace wf::cpu
