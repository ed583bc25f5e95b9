#pragma once

#include <atomic>
#include <utility>

namespace tilewright {

/// A list that any thread may search or add to. With no lock to hold, a fork cannot leave one held.
template <class T>
class GrowingList {
 public:
  GrowingList() = default;
  GrowingList(const GrowingList&) = delete;
  GrowingList& operator=(const GrowingList&) = delete;
  ~GrowingList() {
    for (const Node* node = head_; node != nullptr;) delete std::exchange(node, node->next);
  }

  /// Null if no item passes.
  template <class Test>
  [[nodiscard]] const T* find(const Test& test) const {
    const Node* node = head_.load(std::memory_order_acquire);
    while (node != nullptr && !test(node->item)) node = node->next;
    return node == nullptr ? nullptr : &node->item;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Node* node = head_; node != nullptr; node = node->next) visit(node->item);
  }

  const T& add(T item) {
    auto* node = new Node{std::move(item), nullptr};
    while (!head_.compare_exchange_weak(node->next, node)) {
    }
    return node->item;
  }

 private:
  struct Node {
    T item;
    const Node* next;
  };
  std::atomic<const Node*> head_ = nullptr;
};

}  // namespace tilewright
