#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace wf::cpu {

// Whether the bytes are an ELF file that has not been cut short. To load one that has is SIGBUS.
bool is_whole_object(std::string_view bytes);

// A shared object that is loaded from its bytes while this lives. It keeps no file and no
// descriptor.
class SharedObject {
 public:
  using Function = void (*)();

  // From memory, which needs no folder; or, where the system forbids that, from a temporary file.
  explicit SharedObject(std::string_view bytes);

  Function function(const std::string& name) const;

 private:
  struct Unload {
    void operator()(void* handle) const;
  };
  std::unique_ptr<void, Unload> handle_;
};

}  // namespace wf::cpu
