#include "constants.h"

#include <map>

namespace tilewright::python {
namespace {

/// A store lasts as long as the memory of all its constants does. Once that is freed, another array
/// may get the same address, and must not be taken for the old one.
struct WatchedStore {
  std::shared_ptr<runtime::ConstantStore> store;
  std::vector<std::int64_t> versions;
  std::vector<nb::weakref> owners;
};
using StoreKey = std::vector<std::int64_t>;

/// Every live store. The GIL guards the map. It is never destroyed, since that could come after the
/// interpreter has ended.
std::map<StoreKey, WatchedStore>& stores() {
  static auto* const kAll = new std::map<StoreKey, WatchedStore>();
  return *kAll;
}

bool can_be_watched(nb::handle object) {
  return PyType_SUPPORTS_WEAKREFS(Py_TYPE(object.ptr())) != 0;
}

/// Which memory a constant argument lies in, and how many writes to it PyTorch has counted.
struct Identity {
  nb::object owner;  ///< The same for every view of one piece of memory.
  std::int64_t version = 0;
};

Identity identity_of(nb::handle array) {
  static const nb::handle kStorage = nb::str("untyped_storage").release();
  static const nb::handle kIsInference = nb::str("is_inference").release();
  static const nb::handle kVersion = nb::str("_version").release();
  if (const nb::object storage = nb::getattr(array, kStorage, nb::none()); !storage.is_none()) {
    // An inference tensor has no version counter.
    const bool has_version = !nb::cast<bool>(array.attr(kIsInference)());
    return {storage(), has_version ? nb::cast<std::int64_t>(array.attr(kVersion)) : 0};
  }
  nb::object owner = nb::borrow(array);
  for (nb::object base; (base = nb::getattr(owner, "base", nb::none()), can_be_watched(base));)
    owner = base;
  return {owner};
}

}  // namespace

std::shared_ptr<runtime::ConstantStore> store_for(const Dispatcher& dispatcher,
                                                  const Frame& frame) {
  StoreKey key;
  std::vector<std::int64_t> versions;
  std::vector<nb::object> owners;
  for (size_t i = 0; i < frame.tensors.size(); ++i) {
    if (!dispatcher.is_constant(i)) continue;
    auto [owner, version] = identity_of(frame.arrays[i]);
    if (!can_be_watched(owner)) return std::make_shared<runtime::ConstantStore>();
    key.push_back(reinterpret_cast<std::int64_t>(owner.ptr()));
    append_layout(frame.tensors[i], key);
    versions.push_back(version);
    owners.push_back(std::move(owner));
  }
  if (const auto found = stores().find(key);
      found != stores().end() && found->second.versions == versions)
    return found->second.store;

  // Making the weak references can run the garbage collector, which may call an earlier `forget`
  // and so change the map. We therefore look up the entry only after making them.
  WatchedStore watched{std::make_shared<runtime::ConstantStore>(), std::move(versions), {}};
  const nb::object forget =
      nb::cpp_function([key](nb::handle) { const auto removed = stores().extract(key); });
  for (const nb::object& owner : owners) watched.owners.emplace_back(owner, forget);
  const auto store = watched.store;
  std::swap(stores()[key], watched);
  return store;
}

void refresh_constants() { const auto removed = std::exchange(stores(), {}); }

}  // namespace tilewright::python
