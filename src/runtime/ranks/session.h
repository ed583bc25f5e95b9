#pragma once

#include <memory>

#include "base/exchange.h"
#include "runtime/ranks/group.h"

namespace tilewright::runtime {

/// Set by the embedding program, which knows how ranks find each other. It gives the group of this
/// name, or throws.
TW_FOR_BINDINGS extern std::shared_ptr<RankGroup> (*find_rank_group)(const std::string& name);

/// Makes the object that carries out the exchanges of one call of a kernel. `sites` must outlive
/// it. Sites may be added meanwhile, as they are in an eager call.
std::unique_ptr<Exchanger> new_session(const std::vector<ExchangeSite>& sites);

/// The same for a finished program. It is null if there are no sites.
inline std::unique_ptr<Exchanger> session_for(const std::vector<ExchangeSite>& sites) {
  return sites.empty() ? nullptr : new_session(sites);
}

}  // namespace tilewright::runtime
