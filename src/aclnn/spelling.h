// Lets `text` format the vendor's types.
#pragma once

#include "base/text.h"
#include "tilewright_host/shape.h"

namespace ge {
inline std::string to_text(DataType dtype) { return TypeUtils::DataTypeToSerialString(dtype); }
}  // namespace ge

namespace gert {
inline std::string to_text(const Shape& shape) { return "[" + tilewright::join(shape) + "]"; }
}  // namespace gert
