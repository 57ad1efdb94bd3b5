// What the loaders of the driver and of NVRTC share.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <string>

namespace wf {

// The file that dlopen found for a handle.
inline std::string path_of(void* library) {
  link_map* map = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

}  // namespace wf
