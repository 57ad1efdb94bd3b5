#include "core/kernel/verify_context.h"

namespace wf {
namespace {

bool is_variable(const Index& index) {
  const Atom* atom = index.as_atom();
  return atom != nullptr && atom->kind == Atom::Kind::Variable;
}

std::string_view place_of(Space space) {
  if (space == Space::Registers) return "registers";
  return space == Space::Shared ? "shared memory" : "global memory";
}

}  // namespace

VerifyContext::Scope::~Scope() {
  for (const std::string& name : variables_) context_.variables_.erase(name);
  for (const LocalId id : locals_) context_.locals_.find(id)->second.visible = false;
  context_.scope_ = outer_;
}

void VerifyContext::expect_dtype(std::string_view what, DType actual, DType expected) const {
  if (actual != expected) reject("{} is {}, not {}", what, name_of(actual), name_of(expected));
}

void VerifyContext::expect_aligned(const Buffer& end, int64_t bytes) const {
  if (alignment_of(end) < bytes && !end.lead) {
    reject("it needs alignment {}, but {} is aligned to {}", bytes, end.name, alignment_of(end));
  }
}

void VerifyContext::expect_cluster() const {
  if (kernel_.cluster == 1) reject("the kernel has no clusters");
}

const Buffer& VerifyContext::any_buffer(BufferId id) const {
  if (!has_position(kernel_.buffers, id)) reject("there is no buffer {}", id);
  return kernel_.buffers[id];
}

const Buffer& VerifyContext::buffer(BufferId id) const {
  const Buffer& found = any_buffer(id);
  if (found.sharing == Sharing::Mbarriers) reject("{} holds mbarriers, not data", found.name);
  return found;
}

const Buffer& VerifyContext::buffer_in(Space space, BufferId id) const {
  const Buffer& found = buffer(id);
  if (found.space != space) reject("{} is not in {}", found.name, place_of(space));
  return found;
}

void VerifyContext::define(const Index& variable, Known known) {
  if (!is_variable(variable)) reject("{} is not a variable", to_string(variable));
  if (!variables_.emplace(variable.name(), known).second) {
    reject("the variable {} is already defined", variable.name());
  }
  if (scope_ != nullptr) scope_->variables_.push_back(variable.name());
}

VerifyContext::Known VerifyContext::use(const Index& index) const {
  Known known = Known::WhenUnrolled;
  for_each_atom(index, [&](const Index& atom) {
    if (!is_variable(atom)) return;
    const auto found = variables_.find(atom.name());
    if (found == variables_.end()) reject("the variable {} is not in scope", atom.name());
    if (found->second == Known::AtRunTime) known = Known::AtRunTime;
  });
  return known;
}

void VerifyContext::use(const Guard& guard) const {
  for (const Index& negative : guard.negatives()) use(negative);
}

void VerifyContext::use(const Mbarrier& mbarrier) const {
  const Buffer& holder = any_buffer(mbarrier.buffer);
  if (holder.sharing != Sharing::Mbarriers) reject("{} holds no mbarriers", holder.name);
  use(mbarrier.index);
}

void VerifyContext::use_register(const Index& index) const {
  if (use(index) == Known::AtRunTime) {
    reject("the register index {} depends on more than unrolled loops", to_string(index));
  }
}

void VerifyContext::define_local(LocalId id, DType dtype) {
  if (!locals_.emplace(id, Local{dtype, true}).second) reject("%{} is defined twice", id);
  scope_->locals_.push_back(id);
}

DType VerifyContext::use_local(LocalId id) const {
  const auto found = locals_.find(id);
  if (found == locals_.end() || !found->second.visible) reject("%{} is not in scope", id);
  return found->second.dtype;
}

}  // namespace wf
