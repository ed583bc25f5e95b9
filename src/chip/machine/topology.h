// Which cores a launch starts, and how they are numbered.
#pragma once

#include <cstdint>

namespace tilewright::npu {

/// Each block runs on a *group* of cores: up to two vector cores, and perhaps a cube core.
/// All the vector cores are numbered first, group by group, and then the cube cores.
struct Topology {
  int groups = 1;
  int vectors_in_group = 1;
  bool has_cubes = false;

  bool operator==(const Topology&) const = default;

  [[nodiscard]] int vectors() const { return groups * vectors_in_group; }
  [[nodiscard]] int cores_in_group() const { return vectors_in_group + int{has_cubes}; }
  [[nodiscard]] int cores() const { return groups * cores_in_group(); }

  [[nodiscard]] bool is_cube(int core) const { return core >= vectors(); }
  [[nodiscard]] int group_of(int core) const {
    return is_cube(core) ? core - vectors() : core / vectors_in_group;
  }
  [[nodiscard]] int cube_of(int group) const { return vectors() + group; }
  [[nodiscard]] int vector_of(int group, int member) const {
    return group * vectors_in_group + member;
  }
  /// The core that starts in this turn. A group's cores start together, as they wait for each
  /// other.
  [[nodiscard]] int in_turn(int turn) const {
    const int group = turn / cores_in_group();
    const int member = turn % cores_in_group();
    return member == vectors_in_group ? cube_of(group) : vector_of(group, member);
  }
};

}  // namespace tilewright::npu
