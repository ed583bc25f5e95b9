"""Generates `aclrtlaunch_NAME`, the host function that launches the kernel NAME."""

import re
from pathlib import Path

from tilewright import _native

_NUMBER = re.compile(
    r"(std::)?(u?int(\d+|ptr)_t|size_t|ptrdiff_t)|bool|float|double|"
    r"((un)?signed|int|long|short|char| )+"
)
_HEADER = """\
#pragma once
#include <cstddef>
#include <cstdint>

#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
#endif

{structs}{signature};
"""


def _types_in(parameters: str) -> list[str]:
    declared = [one.strip() for one in parameters.split(",") if one.strip() not in ("", "void")]
    return [re.sub(r"(?<=[\s*&])\w+$", "", one).strip() for one in declared]


def with_launchers(preprocessed: bytes, headers: Path) -> bytes:
    """Returns the source with a launcher appended for each of its kernels.

    Each launcher's header is written to the folder `headers`. A launcher takes a kernel's pointer
    as `void*`, and a struct by its address.
    """
    headers.mkdir(parents=True, exist_ok=True)
    code = '\n# 1 "<the launchers>"\n'
    for kernel, parameters in _native.kernel_entries(preprocessed):
        declared, passed, structs = ["uint32_t blocks", "void* stream"], [], ""
        for i, type_ in enumerate(_types_in(parameters)):
            name = re.sub(r"\b(const|struct)\b|&", "", type_).strip()
            if "*" in type_:
                declared.append(f"void* p{i}")
                passed.append(f"static_cast<{type_}>(p{i})")
            elif _NUMBER.fullmatch(name):
                declared.append(f"{name} p{i}")
                passed.append(f"p{i}")
            else:
                space, _, own = name.rpartition("::")
                structs += (
                    f"namespace {space} {{ struct {own}; }}\n" if space else f"struct {own};\n"
                )
                declared.append(f"const {name}* p{i}")
                passed.append(f"*p{i}")
        function = f"aclrtlaunch_{kernel.rpartition('::')[2]}"
        signature = f'extern "C" uint32_t {function}({", ".join(declared)})'
        (headers / f"{function}.h").write_text(_HEADER.format(structs=structs, signature=signature))
        launch = f"{kernel}<<<blocks, nullptr, stream>>>({', '.join(passed)})"
        code += f"{signature} {{ {launch}; return 0; }}\n"
    return preprocessed + code.encode()
