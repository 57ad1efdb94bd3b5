#include "runtime/plan_page.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "runtime/in_parallel.h"
#include "runtime/quantities.h"

namespace wf {
namespace {

constexpr std::string_view kStyle = R"(
.warpfuse { font: 14px/1.45 system-ui, sans-serif; max-width: 72em; text-align: left }
.warpfuse p { margin: .2em 0 }
.warpfuse figure { margin: 1em 0; overflow: auto; max-height: 72em }
.warpfuse svg { font: 13px monospace; fill: currentColor; max-width: none; display: block }
.warpfuse svg rect { fill: var(--tint); fill-opacity: .1; stroke: var(--tint); stroke-width: 1.5 }
.warpfuse svg path { fill: none; stroke: currentColor; stroke-opacity: .45; stroke-width: 1.3 }
.warpfuse svg path.memory { stroke-opacity: .8; stroke-width: 2.6 }
.warpfuse svg circle { fill: var(--tint, currentColor) }
.warpfuse svg text { white-space: pre }
.warpfuse .name { fill: var(--tint); color: var(--tint); font-weight: 700; font-family: monospace }
.warpfuse .faint, .warpfuse dt { opacity: .7 }
.warpfuse section { margin: 1em 0; padding: .6em 1em; border: 1.5px solid var(--tint); border-radius: 8px }
.warpfuse dl { display: grid; grid-template-columns: 6em minmax(0, 1fr); margin: .5em 0 }
.warpfuse dt, .warpfuse dd { float: none; width: auto; margin: 0; padding: .1em 0; font-weight: 400 }
.warpfuse dd { overflow-wrap: anywhere }
.warpfuse meter { width: 14em }
.warpfuse summary { cursor: pointer }
.warpfuse pre { font: 12px/1.4 monospace; white-space: pre; overflow: auto; max-height: 40em;
  margin: .5em 0; padding: .8em; color: inherit; background: #8882; border-radius: 6px }
)";

// Each can be read on white and on black.
constexpr std::array kTints = {"#3b82d6", "#c9701c", "#2f9560", "#a560cf", "#d2536b", "#1d95a3"};

// In pixels.
constexpr size_t kRowHeight = 22;
constexpr size_t kLaneWidth = 16;
constexpr size_t kCharacterWidth = 8;  // a little over that of a 13-pixel monospace font
constexpr size_t kMargin = 8;

std::string escaped(std::string_view raw) {
  return join(raw, "", [](char c) -> std::string {
    return c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  });
}

std::string tint_of(size_t outline) {
  return text(R"(style="--tint:{}")", kTints.at(outline % kTints.size()));
}

std::string title_of(const Explanation& explanation, size_t kernel) {
  return text("kernel {}: {}", kernel, explanation.kernel(kernel).text_for("name"));
}

class Drawing {
 public:
  explicit Drawing(const Explanation& explanation)
      : explanation_(explanation),
        picture_(explanation.picture()),
        label_x_(lane_x(picture_.lanes) + kMargin) {
    size_t labels = 0;
    size_t types = 0;
    for (const GraphPicture::Row& row : picture_.rows) {
      labels = std::max(labels, row.label.size());
      types = std::max(types, type_text(row).size());
    }
    type_x_ = label_x_ + (labels + 2) * kCharacterWidth;
    width_ = type_x_ + types * kCharacterWidth;
    for (size_t kernel = 0; kernel < picture_.outlines.back().end_kernel; ++kernel)
      width_ = std::max(width_, label_x_ + title_of(explanation, kernel).size() * kCharacterWidth);
    width_ += kMargin;
  }

  std::string svg() {
    for (size_t i = 0; i < picture_.outlines.size(); ++i) add_outline(i);
    add_rows_until(picture_.rows.size(), kInMemory);
    return text(R"(<svg role="img" aria-label="the graph" width="{}" height="{}">)"
                "\n{}{}</svg>",
                width_ + 2, y_ + 2, edges_, rows_);
  }

 private:
  static constexpr size_t kInMemory = SIZE_MAX;

  struct Dot {
    size_t x;
    size_t y;
    size_t outline;
  };

  static size_t lane_x(size_t lane) { return 2 * kMargin + lane * kLaneWidth; }
  static std::string type_text(const GraphPicture::Row& row) {
    return row.origin.empty() ? row.type : text("{} for {}", row.type, row.origin);
  }

  void add_outline(size_t position) {
    const GraphPicture::Outline& outline = picture_.outlines[position];
    add_rows_until(outline.first_row, kInMemory);
    const size_t top = y_ += kMargin / 2;
    rows_ += text("<g {}>\n", tint_of(position));
    for (size_t kernel = outline.first_kernel; kernel < outline.end_kernel; ++kernel) {
      add_text(label_x_, "name", title_of(explanation_, kernel));
      y_ += kRowHeight;
    }
    add_rows_until(outline.end_row, position);
    rows_ += text(R"(<rect x="1" y="{}" width="{}" height="{}" rx="8"/></g>)"
                  "\n",
                  top, width_, y_ - top);
    y_ += kMargin / 2;
  }

  void add_rows_until(size_t end, size_t outline) {
    while (dots_.size() < end) {
      const GraphPicture::Row& row = picture_.rows[dots_.size()];
      const Dot dot = {lane_x(row.lane), y_ + kRowHeight / 2, outline};
      for (const size_t operand : row.operands) add_edge(dots_[operand], dot);
      rows_ += text(R"(<circle cx="{}" cy="{}" r="4"/>)", dot.x, dot.y);
      add_text(label_x_, "label", row.label);
      add_text(type_x_, "faint", type_text(row));
      rows_ += '\n';
      dots_.push_back(dot);
      y_ += kRowHeight;
    }
  }

  // Down the operand's lane, and across in the last row.
  void add_edge(Dot from, Dot to) {
    edges_ += text(R"(<path class="{}" d="M{} {}V{}Q{} {} {} {}"/>)"
                   "\n",
                   from.outline == to.outline ? "fused" : "memory", from.x, from.y,
                   to.y - kRowHeight * 2 / 3, from.x, to.y, to.x, to.y);
  }

  void add_text(size_t x, std::string_view kind, std::string_view content) {
    rows_ += text(R"(<text class="{}" x="{}" y="{}">{}</text>)", kind, x, y_ + kRowHeight * 7 / 10,
                  escaped(content));
  }

  const Explanation& explanation_;
  const GraphPicture& picture_;
  size_t label_x_;
  size_t type_x_ = 0;
  size_t width_ = 0;
  size_t y_ = 0;
  std::vector<Dot> dots_;  // for each row so far
  std::string edges_;
  std::string rows_;
};

std::string figure(const Explanation& explanation) {
  const std::vector<GraphPicture::Outline>& outlines = explanation.picture().outlines;
  if (outlines.empty()) return "";
  std::string caption = "Each outline is fused. Thick edges go through memory.";
  if (outlines.back().end_kernel < explanation.kernel_count())
    caption += text(" Kernels from {} on are not drawn.", outlines.back().end_kernel);
  return text("<figure>{}</figure>\n<p class=\"faint\">{}</p>\n", Drawing(explanation).svg(),
              caption);
}

// The page is most wanted when something is amiss, so it survives a missing or failing compiler.
std::string registers_text(const KernelExplanation& kernel) try {
  return text("{} for each thread, with {} spilled", kernel.number_for("registers"),
              counted(kernel.number_for("spill_bytes"), "byte"));
} catch (const Error& error) {
  const std::string_view message = error.what();
  return text("not known: {}", message.substr(0, message.find('\n')));
}

std::string section(const Explanation& explanation, size_t position) {
  const KernelExplanation& kernel = explanation.kernel(position);
  std::string entries;
  const auto add = [&](std::string_view heading, std::string_view html) {
    entries += text("<dt>{}</dt><dd>{}</dd>\n", heading, html);
  };
  for (const auto& [heading, content] : kernel.lines()) {
    add(heading, escaped(content));
    if (heading == "grid" && !explanation.is_for_cpu())
      add("registers", escaped(registers_text(kernel)));
  }
  if (explanation.is_profiled())
    add("", text(R"(<meter value="{:.3f}"></meter>)", kernel.measurement_for("copy_share")));

  const auto outline = std::ranges::count_if(explanation.picture().outlines, [&](const auto& each) {
    return each.end_kernel <= position;
  });
  return text(
      "<section {}>\n<p class=\"name\">{}</p>\n<dl>\n{}</dl>\n"
      "<details><summary>source</summary><pre>{}</pre></details>\n</section>\n",
      tint_of(outline), title_of(explanation, position), entries,
      escaped(kernel.text_for("source")));
}

}  // namespace

std::string to_html(const Explanation& explanation) {
  std::vector<std::string> sections(explanation.kernel_count());
  in_parallel(sections.size(), [&](size_t i) { sections[i] = section(explanation, i); });
  const std::string head = join(explanation.head(), "", [](const std::string& line) {
    return text("<p>{}</p>\n", escaped(line));
  });
  return text(
      "<div class=\"warpfuse\">\n<meta charset=\"utf-8\">\n<style>{}</style>\n{}{}{}</div>\n",
      kStyle, head, figure(explanation), join(sections, "", std::identity()));
}

}  // namespace wf
