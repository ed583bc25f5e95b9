// Turns a request to launch an operator into steps of an executor. Each function throws Failure if
// it cannot.
#pragma once

#include "aclnn/step_sequence.h"
#include "tilewright_host/launches.h"

namespace tilewright::ops {

struct Request {
  Request(std::initializer_list<Group> groups = {});

  Arguments inputs;
  Arguments outputs;
  Arguments attributes;
};

void add_kernel_steps(StepSequence& sequence, Operator& launched, const Request& request);
void add_built_in_step(StepSequence& sequence, List list, std::string_view type,
                       const Request& request);
/// Whether the operator has a row for the request's dtypes.
bool has_row(const Operator& launched, const Request& request);

}  // namespace tilewright::ops
