#include "compiler/reference/evaluate.h"

#include "base/check.h"
#include "base/interrupt.h"

namespace tilewright::reference {

std::set<int> evaluate(const ir::Program& program, std::span<const TensorRef> arguments,
                       std::span<const std::int64_t> sizes, Exchanger* exchanger) {
  Evaluator evaluator(program, Evaluator::Loads::Copied, exchanger);
  for (int id = 0; id < count(sizes); ++id) evaluator.bind({Symbol::Kind::Size, id}, sizes[id]);
  for (int id = 0; id < count(arguments); ++id) evaluator.declare_argument(id, arguments[id]);
  for (int id = count(arguments); id < count(program.buffers); ++id) evaluator.declare_local(id);
  for (const ir::Statement& statement : program.body) evaluator.run(statement);
  return evaluator.warned();
}

Evaluator::Evaluator(const ir::Program& program, Loads loads, Exchanger* exchanger)
    : program_(program),
      loads_(loads),
      exchanger_(exchanger),
      value_of_([this](const Index& index) {
        return tilewright::evaluate(index, [this](Symbol symbol) { return symbols_.at(symbol); });
      }) {}

void Evaluator::declare_argument(ir::BufferId argument, const TensorRef& tensor) {
  buffers_.emplace(argument, Memory{tensor}).first->second.tensor.dtype = stored_as(tensor.dtype);
}

void Evaluator::declare_local(ir::BufferId local) {
  const ir::Buffer& buffer = program_.buffers[local];
  const Point shape = values_of(buffer.shape, value_of_);
  if (buffer.base) {
    const Memory& base = buffers_.at(*buffer.base);
    buffers_.emplace(local, Memory{{base.tensor.data, buffer.dtype, std::span(shape)}, base.owner});
  } else {
    const auto words = std::make_shared<std::vector<std::uint64_t>>(volume(shape));
    buffers_.emplace(local, Memory{{words->data(), buffer.dtype, std::span(shape)}, words});
  }
}

void Evaluator::run(const ir::Statement& statement) {
  std::visit([this](const auto& kind) { execute(kind); }, statement.kind);
}

void Evaluator::execute(const ir::Block& block) {
  check_for_interrupt();
  for (const ir::Statement& statement : block) run(statement);
}

void Evaluator::execute(const ir::Define& define) {
  const ir::Node& node = program_.nodes[define.value];
  std::vector<const Box*> operands;
  for (const ir::ValueId arg : node.args) operands.push_back(&box_of(arg));
  Box box = node.op == ir::Op::Load       ? load(buffers_.at(node.get<ir::Load>().buffer))
            : node.op == ir::Op::Exchange ? exchange(node)
                                          : apply(node, operands, value_of_);
  values_[define.value] = std::move(box);
}

Box Evaluator::exchange(const ir::Node& node) {
  const auto& [site, words] = node.get<ir::Exchange>();
  const std::int64_t bytes = bytes_of(node.type.dtype);
  const Box& given = box_of(node.args[0]);
  Box box{values_of(node.type.extents(), value_of_)};
  std::vector<char> data(given.extents[0] * bytes);
  std::vector<char> answer(box.extents[0] * bytes);
  for (std::int64_t i = 0; i < given.extents[0]; ++i) given.at({i}).store(&data[i * bytes]);
  exchanger_->exchange(site, values_of(words, value_of_).data(), data.data(), 1, answer.data());
  exchanger_->rethrow();
  for (std::int64_t i = 0; i < box.extents[0]; ++i)
    box.elements.push_back(Scalar::load(node.type.dtype, &answer[i * bytes]));
  return box;
}

Box Evaluator::load(const Memory& memory) {
  const TensorRef& tensor = memory.tensor;
  Box box{Point(tensor.shape.begin(), tensor.shape.begin() + tensor.rank)};
  if (loads_ == Loads::InPlace) {
    box.snapshot = std::make_shared<Snapshot>(memory);
    snapshots_.emplace_back(box.snapshot);
  } else {
    for_each_point(box.extents, [&](const Point& point) {
      box.elements.push_back(Scalar::load(tensor.dtype, memory.address_of(point)));
    });
  }
  return box;
}

std::vector<std::shared_ptr<Snapshot>> Evaluator::snapshots_of(const Memory& memory) {
  std::erase_if(snapshots_, [](const auto& snapshot) { return snapshot.expired(); });
  std::vector<std::shared_ptr<Snapshot>> found;
  for (const auto& snapshot : snapshots_) {
    if (snapshot.lock()->overlaps(memory)) found.push_back(snapshot.lock());
  }
  return found;
}

void Evaluator::execute(const ir::Store& store) {
  const ir::Node& node = program_.nodes[store.value];
  const Box& box = box_of(store.value);
  const Memory& memory = buffers_.at(store.buffer);
  const Point offsets = values_of(store.offsets, value_of_);
  const auto* scatter = node.op == ir::Op::Scatter ? &node.get<ir::Indexed>() : nullptr;
  const auto readers = snapshots_of(memory);
  for_each_point(box.extents, [&](const Point& point) {
    const std::optional<Point> target =
        scatter == nullptr
            ? shifted(point, offsets)
            : redirect(node, box_of(node.args[1]), point, memory.tensor.shape[scatter->axis]);
    if (!target) return;
    char* const address = memory.address_of(*target);
    check(address != nullptr, "a store lies outside its buffer");
    Scalar element = box.at(point);
    if (scatter != nullptr && scatter->combine)
      element =
          compute(*scatter->combine, std::array{Scalar::load(element.dtype(), address), element});
    for (const auto& reader : readers) reader->keep(address);
    element.store(address);
  });
}

void Evaluator::execute(const ir::Read& read) {
  const Memory& memory = buffers_.at(read.buffer);
  const void* address = memory.address_of(values_of(read.position, value_of_));
  const Wide element =
      address == nullptr ? 0 : Scalar::load(memory.tensor.dtype, address).integer();
  bind(read.symbol, static_cast<std::int64_t>(element));
}

void Evaluator::execute(const ir::Warn& warn) {
  if (value_of(warn.condition) != 0) warned_.insert(warn.warning);
}

void Evaluator::execute(const ir::Loop& loop) {
  const std::int64_t trips = value_of(loop.trips);
  for (std::int64_t trip = 0; trip < trips; ++trip) {
    bind(loop.counter, trip);
    execute(loop.body);
  }
}

void Evaluator::execute(const ir::Branch& branch) {
  execute(value_of(branch.condition) != 0 ? branch.then : branch.otherwise);
}

}  // namespace tilewright::reference
