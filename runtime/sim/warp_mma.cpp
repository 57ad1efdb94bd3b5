// A warp's instructions for the tensor cores and their fragments.
#include <bit>
#include <cstring>

#include "core/text.h"
#include "runtime/sim/warp.h"

namespace wf::sim {
namespace {

constexpr int kSide = FragmentMove::kCount;  // of a fragment
constexpr int kGroupWarps = kWarpGroupSize / kWarpSize;

template <DType kDType>
const std::vector<float>& every_value() {
  // Never destroyed: another thread may be simulating while the process exits.
  static const auto* const kValues = new std::vector<float>([] {
    std::vector<float> values(size_t{1} << (8 * size_of(kDType)));
    for (size_t bits = 0; bits < values.size(); ++bits) {
      values[bits] = static_cast<float>(Scalar{kDType, bits}.as_float());
    }
    return values;
  }());
  return *kValues;
}

// By their bits.
const std::vector<float>& values_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return every_value<DType::F16>();
    case DType::BF16: return every_value<DType::BF16>();
    case DType::F8E4M3: return every_value<DType::F8E4M3>();
    default: return every_value<DType::F8E5M2>();
  }
}

// The lane that has this element of a fragment.
int holder_of(int row, int column) { return row * 4 + column / 2; }

// Adds to a lane's sums from number `first` on. Each factor has the depth as its faster axis.
void accumulate(std::span<uint64_t> sums, int lane, int first, const std::vector<float>& a,
                const std::vector<float>& b) {
  const size_t depth = a.size() / kWarpRows;
  for (int i = first; uint64_t& bits : sums) {
    const size_t row = lane / 4 + i / 2 % 2 * kSide;
    const size_t column = i / 4 * kSide + lane % 4 * 2 + i % 2;
    double sum = std::bit_cast<float>(static_cast<uint32_t>(bits));
    for (size_t k = 0; k < depth; ++k) sum += double{a[row * depth + k]} * b[column * depth + k];
    bits = std::bit_cast<uint32_t>(static_cast<float>(sum));
    ++i;
  }
}

}  // namespace

std::vector<float> Warp::read_factor(const MatrixDescriptor& factor, Slot start, int first,
                                     int count) {
  const Storage& storage = program_.storage[factor.buffer];
  const int64_t origin = index(start, 0);
  for_active_lanes([&](int lane) {
    if (index(start, lane) == origin) return;
    fault(program_, site(lane), "divergent product: the lanes give different descriptors");
  });
  const int size = storage.element_bytes;
  const int64_t past = (storage.buffer->offset + origin * size) % kSwizzleBytes;
  if (storage.alignment < kSwizzleBytes || past % kMaxAccessBytes != 0 ||
      past > (factor.is_transposed ? 0 : kLineBytes - kMmaDepthBytes)) {
    fault(program_, site(),
          text("bad descriptor: {} starts {} bytes into eight swizzled lines, in storage that is "
               "aligned to {}",
               storage.buffer->name, past, storage.alignment));
  }

  const Site reader = ordering_.as_warp_agent(site(), Queue::Mmas);
  const std::vector<float>& decoded = values_of(storage.buffer->dtype);
  const int deep = kMmaDepthBytes / size;
  const int piece = kMaxAccessBytes / size;
  std::vector<float> values(static_cast<size_t>(count) * deep);
  for (int side = 0; side < count; side += factor.is_transposed ? piece : 1) {
    for (int depth = 0; depth < deep; depth += factor.is_transposed ? 1 : piece) {
      const int line = factor.is_transposed ? depth : first + side;
      const int along = (factor.is_transposed ? first + side : depth) * size;
      const int bytes = line / kSwizzleLines * factor.stride_bytes +
                        line % kSwizzleLines * kLineBytes +
                        along / kLineBytes * factor.leading_bytes + along % kLineBytes;
      const int64_t place = swizzled(storage, origin + bytes / size);
      const std::byte* element =
          memory_.access(factor.buffer, {reader, Direction::Read, storage, place, piece});
      for (int i = 0; i < piece; ++i, element += size) {
        uint16_t bits = 0;
        std::memcpy(&bits, element, size);
        values[side * deep + depth + (factor.is_transposed ? i * deep : i)] = decoded[bits];
      }
    }
  }
  return values;
}

// The sums change at once, since an access that could tell is a fault.
void Warp::execute(const code::Multiply& multiply) {
  check_whole_warp("product");
  const GroupMma& mma = *multiply.mma;
  const int own_rows = first_thread_ / kWarpSize % kGroupWarps * kWarpRows;
  const std::vector<float> a = read_factor(mma.a, multiply.a, own_rows, kWarpRows);
  const std::vector<float> b = read_factor(mma.b, multiply.b, 0, mma.columns);
  const int count = mma.columns / 2 / static_cast<int>(mma.totals.size());
  for_active_lanes([&](int lane) {
    for (int i = 0; i < std::ssize(mma.totals); ++i) {
      const Request read = request(Direction::Read, {mma.totals[i], multiply.index, count}, lane);
      accumulate(registers_.accumulate(read), lane, i * count, a, b);
    }
  });
  block_state_.groups_in(Queue::Mmas).add(site());
}

void Warp::execute(const code::FenceTotals& /*fence*/) {
  check_whole_warp("product");
  registers_.fence_mmas();
}

void Warp::execute(const code::MoveFragments& move) {
  check_whole_warp("fragment move");
  std::array<std::span<uint64_t>, kWarpSize> held;
  for_active_lanes([&](int lane) {
    held[lane] = registers_.access(
        request(move.loads ? Direction::Write : Direction::Read, move.registers, lane));
  });
  for_active_lanes([&](int lane) {
    std::byte* element =
        memory_.access(move.memory.buffer,
                       request(move.loads ? Direction::Read : Direction::Write, move.memory, lane));
    for (int i = 0; i < kSide; ++i, element += sizeof(uint16_t)) {
      const int row = move.transposes ? i : lane % kSide;
      const int column = move.transposes ? lane % kSide : i;
      uint64_t& bits = held[holder_of(row, column)][lane / kSide * 2 + column % 2];
      if (move.loads) {
        bits = 0;
        std::memcpy(&bits, element, sizeof(uint16_t));
      } else {
        std::memcpy(element, &bits, sizeof(uint16_t));
      }
    }
  });
}

void Warp::execute(const code::MultiplyFragments& multiply) {
  check_whole_warp("product");
  constexpr int kDepth = 2 * kSide;
  const auto gather = [&](const code::Elements& factor) {
    const std::vector<float>& decoded = values_of(program_.storage[factor.buffer].buffer->dtype);
    const int halves = factor.count / 4;  // of its side
    std::vector<float> values(static_cast<size_t>(halves) * kSide * kDepth);
    for_active_lanes([&](int lane) {
      const std::span<uint64_t> held = registers_.access(request(Direction::Read, factor, lane));
      for (int i = 0; i < factor.count; ++i) {
        const int side = i / 2 % halves * kSide + lane / 4;
        const int depth = i / 2 / halves * kSide + lane % 4 * 2 + i % 2;
        values[side * kDepth + depth] = decoded[held[i]];
      }
    });
    return values;
  };
  const std::vector<float> a = gather(multiply.a);
  const std::vector<float> b = gather(multiply.b);
  for_active_lanes([&](int lane) {
    accumulate(registers_.access(request(Direction::Read, multiply.total, lane)), lane, 0, a, b);
  });
}

}  // namespace wf::sim
