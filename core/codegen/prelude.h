// The definitions that printed kernels rely on, in place of headers.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace wf {

// The source that defines one identifier. It may use only the pieces listed before it. Of two
// with one name, only the later is printed.
struct Piece {
  std::string_view name;
  std::string_view source;
};

// Plain C++ but for __device__. These come before any machine's own.
std::span<const Piece> portable_pieces();
std::span<const Piece> cuda_pieces();
std::span<const Piece> async_pieces();        // CUDA's too
std::span<const Piece> cpu_builtin_pieces();  // what NVRTC has built in, so before all others
std::span<const Piece> cpu_pieces();
std::span<const Piece> cpu_math_pieces();

// The pieces that `code` names, and those that they name in turn, so that a kernel is quick to
// compile and short to read.
std::string prelude_for(std::string_view code, std::span<const Piece> machine_pieces);

// The same for the host's compiler. It defines the C library's names, so it must stand in a
// namespace, and be compiled with -ffp-contract=off.
std::string cpu_prelude_for(std::string_view code);

}  // namespace wf
