// Persistent blocks take the tiles in turn. For each they stream the factors through shared memory
// into the tensor cores, and then run the epilogue on the sums, one panel of columns at a time.
#include "core/schedule/matmul_program.h"

#include <algorithm>
#include <set>

#include "core/schedule/contraction.h"
#include "core/schedule/matmul_registers.h"
#include "core/schedule/rings.h"
#include "core/schedule/tile_program.h"
#include "core/schedule/windows.h"

namespace wf {
namespace {

// The tiles are taken down the columns of one band of rows after another. A card's blocks then work
// on a patch that is about square, and whose factors stay in the L2 cache.
constexpr int kBandRows = 2048;

class MatmulWriter {
 public:
  MatmulWriter(const Region& region, const Schedule& schedule)
      : region_(region),
        whole_(std::get<Contraction>(contraction_of(region))),
        tile_(as_multiplied(*schedule.tile)) {
    tiling_.ring = ring_plan_of(schedule);
    tiling_.cluster = schedule.cluster.value_or(1);
    const MatmulCrew crew{thread_count(schedule.threads) / kWarpGroupSize,
                          schedule.ping_pong == true, by_warps()};
    const int threads = crew.threads_for_tile();
    early_tensors_ = epilogue_room(region, whole_, *schedule.tile, crew).early_tensors;
    if (is_turned(*schedule.tile)) whole_ = whole_.turned();
    tiling_.threads = int64_t{threads} * tiling_.cluster;
    const int width = std::min(tile_.columns, kLineElements);
    axes_ = {Index::counter("row", int64_t{tile_.rows} * tiling_.cluster),
             Index::counter("col", width), Index::counter("panel", tile_.columns / width)};
    tiling_.layout =
        fragment_layout(axes_, tile_.rows, tile_.columns, threads / kWarpSize, tiling_.cluster);
    place_tiles();
  }

  Kernel run() {
    Kernel kernel =
        epilogue_program(region_, tiling_, [&](TileBuilder& builder) { return multiply(builder); });
    Block& body = std::get<For>(kernel.body.back().kind()).body;
    const auto is_loop = [](const Statement& statement) {
      return std::holds_alternative<For>(statement.kind());
    };
    const auto after = std::ranges::find_if(body, is_loop) + 1;
    Block epilogue(after, body.end());
    body.erase(after, body.end());
    const Block early = take_early_loads(epilogue);
    body.insert(body.begin() + std::ssize(names_), early.begin(), early.end());
    std::ranges::move(by_panels(kernel, std::move(epilogue)), std::back_inserter(body));
    return kernel;
  }

 private:
  // Tiles -------------------------------------------------------------------------------------

  Index name(const char* name, const Index& value, const Index& count) {
    if (value.is_constant()) return value;
    const Index variable = Index::counter(name, count.range().high);
    names_.emplace_back(LetIndex{variable, value});
    return variable;
  }

  void add_span(AxisSet axes, Share share, Walk walk, const Index& tile, const Index& within,
                std::vector<Index> tile_axes) {
    const Index origin = tile * share.elements();
    const Guard inside =
        tile_axes.empty() ? Guard() : Guard::less(origin + within, region_.points(axes));
    tiling_.spans.push_back({axes, share, walk, origin, inside, std::move(tile_axes)});
    std::ranges::move(region_.coordinates(axes, origin + within),
                      std::back_inserter(tiling_.coordinates));
  }

  void place_tiles() {
    const int cluster_rows = tile_.rows * tiling_.cluster;
    const Index down = ceil_div(region_.points(whole_.rows), cluster_rows);
    const Index across = ceil_div(region_.points(whole_.columns), tile_.columns);
    const Index planes = region_.points(whole_.planes);
    const Index tiles = down * across * planes;
    const Index first = Kernel::block() / tiling_.cluster;
    const Index turn = Index::counter("turn", tiles.range().high);
    const Index steps = ceil_div(region_.points(whole_.depth), tile_.depth);
    const Index step = Index::counter("step", steps.range().high);
    tiling_.blocks = tiles * tiling_.cluster;
    tiling_.turns = {turn, ceil_div(tiles - first, Tiling::grid())};
    tiling_.loop = {step, steps, whole_.depth};

    const Index number = name("tile_number", first + turn * Tiling::grid(), tiles);
    const Index in_plane = whole_.planes == 0 ? number : number % (down * across);
    const int height = std::max(1, kBandRows / cluster_rows);
    const Index last_height = (down - 1) % height + 1;
    const Index band = name("band", in_plane / (across * height), down);
    const Index in_band = name("in_band", in_plane % (across * height), tiles);
    const Index is_last = name("is_last_band", (band + 1) / ceil_div(down, height), 2);
    const auto in_its_band = [&](const Index& ordinary, const Index& last) {
      return ordinary + is_last * (last - ordinary);
    };
    const Index column =
        name("tile_column", in_its_band(in_band / height, in_band / last_height), across);
    const Index row = name(
        "tile_row", band * height + in_its_band(in_band % height, in_band % last_height), down);

    const bool has_panels = tile_.columns > kLineElements;
    add_span(whole_.columns, {.registers = tile_.columns}, Walk::Blocks, column,
             has_panels ? axes_.column + axes_.panel * kLineElements : axes_.column,
             has_panels ? std::vector{axes_.column, axes_.panel} : std::vector{axes_.column});
    add_span(whole_.rows, {.registers = tile_.rows, .cluster = tiling_.cluster}, Walk::Blocks, row,
             axes_.row, {axes_.row});
    add_span(whole_.depth, {.registers = tile_.depth}, Walk::Loop, step, 0, {});
    if (whole_.planes == 0) return;
    add_span(whole_.planes, {}, Walk::Blocks, name("plane", number / (down * across), planes), 0,
             {});
  }

  // The products ------------------------------------------------------------------------------

  bool by_warps() const { return tiling_.ring->load != LoadKind::Tma; }

  // The tensor cores keep only some 14 bits of a sum of fp8 products.
  bool adds_each_step() const { return whole_.element_bytes == 1; }

  // Loads the factors side by side. The blocks of a cluster differ in their rows alone.
  BufferId load_matrix(TileBuilder& builder, const std::vector<Contraction::Factor>& factors,
                       bool is_along_rows) {
    if (const auto found = matrices_.find(factors[0].load); found != matrices_.end()) {
      return found->second;
    }
    const int side = is_along_rows ? tile_.rows : tile_.columns;
    const SharedMatrix matrix{side * static_cast<int>(factors.size()), tile_.depth,
                              factors[0].is_transposed, kLineBytes / whole_.element_bytes};
    Kernel& kernel = builder.kernel();
    const BufferId id =
        kernel.add_shared("factor", region_.nodes[factors[0].load].dtype, matrix.size());
    kernel.buffers[id].is_swizzled = true;
    kernel.buffers[id].matrix = matrix;
    for (int i = 0; i < std::ssize(factors); ++i) {
      const Access& access = std::get<Load>(region_.nodes[factors[i].load].value).access;
      Window window = window_of(region_, tiling_, access).value();
      window.dimensions[1].edge = tile_.depth;
      if (!matrix.is_transposed) std::swap(window.dimensions[0], window.dimensions[1]);
      builder.emit(Copy{.to = id,
                        .from = access.tensor,
                        .address = matrix.place(int64_t{i} * side, 0),
                        .to_cluster = !is_along_rows && tiling_.cluster > 1,
                        .streams = true,
                        .window = std::move(window)});
    }
    return matrices_[factors[0].load] = id;
  }

  // As one wide product, a pair reads the factor that it shares half as often.
  bool is_one_wide_product() const {
    const auto& products = whole_.products;
    return products.size() == 2 && products[0].a.load == products[1].a.load &&
           products[0].b.is_transposed == products[1].b.is_transposed &&
           region_.nodes[products[0].b.load].dtype == region_.nodes[products[1].b.load].dtype;
  }

  std::map<NodeId, BufferId> multiply(TileBuilder& builder) {
    for (const Statement& name : names_) builder.emit(name);
    builder.open_loop(
        {.variable = tiling_.loop->variable, .extent = tiling_.loop->extent, .ring = tiling_.ring});
    const DType dtype = region_.nodes[whole_.products[0].sum].dtype;
    const auto zero = [&](MapBody& body) { body.literal(Scalar::from_int(dtype, 0)); };
    std::map<NodeId, BufferId> totals;
    std::map<NodeId, BufferId> sums;  // that the tensor cores add to
    for (const Contraction::Product& product : whole_.products) {
      const BufferId total = builder.prepare("total", dtype, tiling_.layout, zero);
      totals[product.sum] = total;
      sums[product.sum] =
          adds_each_step() ? builder.compute("step", dtype, tiling_.layout, zero) : total;
    }
    const size_t together = is_one_wide_product() ? 2 : 1;
    for (size_t first = 0; first < whole_.products.size(); first += together) {
      SharedMma mma{.a = load_matrix(builder, {whole_.products[first].a}, true),
                    .by_warps = by_warps()};
      std::vector<Contraction::Factor> columns;
      for (const Contraction::Product& product :
           std::span(whole_.products).subspan(first, together)) {
        columns.push_back(product.b);
        mma.totals.push_back(sums[product.sum]);
      }
      mma.b = load_matrix(builder, columns, false);
      builder.emit(std::move(mma));
    }
    for (const auto& [id, total] : totals) {
      if (total == sums[id]) continue;
      builder.assign(total, [&, total = total, step = sums[id]](MapBody& body) {
        body.apply(Op::Add, {body.element(total), body.element(step)});
      });
    }
    builder.close_loop();
    return totals;
  }

  // The epilogue ------------------------------------------------------------------------------

  // They arrive while the sums are made.
  Block take_early_loads(Block& epilogue) const {
    Block early;
    for (Statement& statement : std::exchange(epilogue, {})) {
      const auto* copy = std::get_if<Copy>(&statement.kind());
      const bool is_early =
          copy != nullptr && copy->bindings.empty() && early_tensors_.contains(copy->from);
      (is_early ? early : epilogue).push_back(std::move(statement));
    }
    return early;
  }

  // Only one panel of each value is then in registers, and its store runs behind the next one.
  // Without the test around each, ptxas would compute them all before it stored the first.
  Block by_panels(Kernel& kernel, Block epilogue) const {
    const auto digit = std::ranges::find(tiling_.layout.digits, axes_.panel, &Digit::axis);
    if (digit == tiling_.layout.digits.end()) return epilogue;
    const auto narrow = [&](BufferId id) {
      Buffer& tile = kernel.buffers[id];
      tile.layout = tile.layout.keep([&](const Digit& other) { return other != *digit; });
      tile.size = tile.layout.count(Unit::Register);
    };
    Block body;
    std::set<BufferId> narrowed;
    LocalId free_local = 0;
    const auto pass_locals = [&](const Statement& statement) {
      const auto* map = std::get_if<Map>(&statement.kind());
      if (map != nullptr) free_local = std::max(free_local, map->body.back().local + 1);
    };
    for_each_statement(kernel.body, pass_locals);
    for_each_statement(epilogue, pass_locals);
    for (Statement& statement : epilogue) {
      auto* copy = std::get_if<Copy>(&statement.kind());
      if (copy == nullptr || kernel.buffers[copy->from].space == Space::Global) {
        const BufferId made = copy != nullptr ? copy->to : std::get<Map>(statement.kind()).tile;
        narrow(made);
        narrowed.insert(made);
      } else {
        if (!narrowed.contains(copy->from)) {
          const Buffer whole = kernel.buffers[copy->from];
          const BufferId part = kernel.add_tile("part", whole.dtype, whole.layout);
          narrow(part);
          body.emplace_back(Map{part, {Let{free_local++, whole.dtype, TileElement{copy->from}}}});
          copy->from = part;
        }
        if (copy->window) {
          Window::Dimension& columns = copy->window->dimensions[0];
          columns.origin = columns.origin + axes_.panel * kLineElements;
          columns.edge = kLineElements;
        }
      }
      body.push_back(std::move(statement));
    }
    const Guard starts_inside = Guard::less(tiling_.spans[0].origin + axes_.panel * kLineElements,
                                            region_.points(whole_.columns));
    return {For{digit->variable,
                digit->size,
                true,
                {LetIndex{axes_.panel, digit->variable}, If{starts_inside, std::move(body)}}}};
  }

  const Region& region_;
  Contraction whole_;
  const MatmulTile tile_;
  FragmentAxes axes_;
  Tiling tiling_;
  std::set<int> early_tensors_;
  Block names_;                          // of the tile's position
  std::map<NodeId, BufferId> matrices_;  // by the load of their first factor
};

}  // namespace

Kernel matmul_program(const Region& region, const Schedule& schedule) {
  return MatmulWriter(region, schedule).run();
}

}  // namespace wf
