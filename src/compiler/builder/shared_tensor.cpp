#include "compiler/builder/shared_tensor.h"

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

/// Adds an exchange that sends `data`, and gives its answer of `length` elements.
Value add_exchange(Draft& draft, const ExchangeSite& site, const ExchangeRequest<Index>& request,
                   const Index& length = 1, const std::optional<Value>& data = {}) {
  const Value sent =
      data ? reshape(*data, {product(data->shape())}) : draft.full({1}, 0, site.dtype);
  ir::Exchange exchange{draft.add_exchange_site(site), request.words()};
  for (Index& word : exchange.words) word = draft.resolve(word);
  draft.serialise_loops();
  return draft.add(ir::Op::Exchange, ir::Type::full(site.dtype, {length}), sent, exchange);
}

}  // namespace

Index own_rank(const Builder& builder, const std::string& group) {
  Draft& draft = Draft::of(builder);
  const ExchangeSite site{.operation = "my_symbolic_pe", .group = group, .dtype = DType::Int64};
  const Buffer cell = draft.declare_local(DType::Int64, {1});
  cell.store(add_exchange(draft, site, {}), {0});
  return cell.read({0});
}

SharedTensor::SharedTensor(const Builder& builder, const std::string& operation, std::string group,
                           const Index& ranks, DType dtype, const Shape& shape)
    : draft_(Draft::of(builder).shared_from_this()), site_{ExchangeKind::Create,
                                                           operation,
                                                           std::move(group),
                                                           count(draft_->program().exchanges),
                                                           dtype,
                                                           count(shape)} {
  if (shape.empty()) draft_->fail(operation, "a shared tensor needs at least one axis");
  region_.shape = region_.extents = draft_->resolve_shape(operation, shape);
  region_.offsets = Shape(shape.size());
  add_exchange(*draft_, site_, request_for(ranks));
}

ExchangeSite SharedTensor::site_for(ExchangeKind kind, std::string operation) const {
  ExchangeSite site = site_;
  site.kind = kind;
  site.operation = std::move(operation);
  return site;
}

ExchangeRequest<Index> SharedTensor::request_for(const Index& rank, const Index& sender,
                                                 const Index& number) const {
  return {rank, sender, number, region_.offsets, region_.shape, region_.extents};
}

SharedTensor SharedTensor::part(const std::string& operation, const Shape& shape,
                                const std::vector<Index>& offsets,
                                const std::optional<Shape>& valid_shape) const {
  for (const Shape& given : {shape, offsets, valid_shape.value_or(shape)}) {
    if (count(given) == site_.axes) continue;
    draft_->fail(operation, "{} needs one entry for each axis of the shared tensor {}",
                 draft_->describe(given), draft_->describe(region_.shape));
  }
  SharedTensor inner = *this;
  inner.region_.shape = draft_->resolve_shape(operation, shape);
  for (int axis = 0; axis < site_.axes; ++axis) {
    const Index wanted = valid_shape ? (*valid_shape)[axis] : region_.extents[axis] - offsets[axis];
    inner.region_.offsets[axis] = draft_->resolve(region_.offsets[axis] + offsets[axis]);
    inner.region_.extents[axis] = min(max(draft_->resolve(wanted), 0), inner.region_.shape[axis]);
  }
  return inner;
}

Value SharedTensor::fetch(ExchangeKind kind, std::string operation, const Index& rank) const {
  const Value answer = add_exchange(*draft_, site_for(kind, std::move(operation)),
                                    request_for(rank), product(region_.shape));
  return Draft::as_copy(with_valid_shape(reshape(answer, region_.shape), region_.extents));
}

Value SharedTensor::get(const Index& rank) const {
  return fetch(ExchangeKind::Get, "shmem_get", rank);
}

void SharedTensor::put(const Value& value, const std::vector<Index>& offsets, const Index& rank,
                       bool adds) const {
  const std::string name = "shmem_put";
  if (value.dtype() != dtype()) {
    draft_->fail(name, "cannot store {} in a shared tensor of {}; cast it first",
                 draft_->describe(value), dtype());
  }
  SharedTensor target = part(name, value.shape(), offsets, {});
  const Shape valid = value.valid_shape();
  for (int axis = 0; axis < site_.axes; ++axis)
    target.region_.extents[axis] = min(target.region_.extents[axis], valid[axis]);
  Value stored = value;
  if (adds) {
    // The value is computed first, so that the other ranks wait only for the addition.
    const Buffer ready = draft_->declare_local(dtype(), value.shape());
    ready.store(value, Shape(valid.size()));
    stored = target.fetch(ExchangeKind::Borrow, name, rank) + written_part(ready, valid);
  }
  add_exchange(*draft_, site_for(ExchangeKind::Put, name), target.request_for(rank), 1, stored);
}

void SharedTensor::signal(const Index& sender, const Index& number, const Index& rank,
                          bool adds) const {
  const ExchangeKind kind = adds ? ExchangeKind::AddSignal : ExchangeKind::SetSignal;
  add_exchange(*draft_, site_for(kind, "shmem_signal"), request_for(rank, sender, number));
}

void SharedTensor::wait(const Index& sender, Comparison comparison, const Index& number,
                        bool clears) const {
  ExchangeSite site = site_for(ExchangeKind::Wait, "shmem_wait_until");
  site.comparison = comparison;
  site.clears_signal = clears;
  add_exchange(*draft_, site, request_for(0, sender, number));
}

void SharedTensor::barrier() const {
  add_exchange(*draft_, site_for(ExchangeKind::Barrier, "shmem_barrier_all"), request_for(0));
}

void SharedTensor::clear_data() const {
  add_exchange(*draft_, site_for(ExchangeKind::ClearData, "shmem_clear_data"), request_for(0));
}

void SharedTensor::clear_signals() const {
  add_exchange(*draft_, site_for(ExchangeKind::ClearSignals, "shmem_clear_signal"), request_for(0));
}

}  // namespace tilewright
