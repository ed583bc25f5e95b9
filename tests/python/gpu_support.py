"""Runs kernels on a real GPU, or on the software model of one in tests/gpu_model."""

import ctypes as c
import os
import subprocess
import types
from pathlib import Path

import numpy as np
import torch

from support import BOOL, FLOATS, fenced, storage_of

MODEL = Path(__file__).parent.parent / "gpu_model"
CUDA = 2  # DLPack's device type for CUDA.


class Description(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("rank", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("offset", c.c_uint64),
    ]


RELEASE = c.CFUNCTYPE(None, c.c_void_p)


class Managed(c.Structure):
    _fields_ = [
        ("header", c.c_uint64 * 2),
        ("release", RELEASE),
        ("flags", c.c_uint64),
        ("tensor", Description),
    ]


class LegacyManaged(c.Structure):
    _fields_ = [("tensor", Description), ("owner", c.c_void_p), ("release", c.c_void_p)]


capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
ALLOCATE = c.CFUNCTYPE(
    c.c_int, c.POINTER(Description), c.POINTER(c.c_void_p), c.c_void_p, c.c_void_p
)
DESCRIBE = c.CFUNCTYPE(c.c_int, c.py_object, c.POINTER(Description))
STREAM = c.CFUNCTYPE(c.c_int, c.c_int, c.c_int32, c.POINTER(c.c_void_p))


class Exchange(c.Structure):
    _fields_ = [
        ("version", c.c_uint32 * 2),
        ("older", c.c_void_p),
        ("allocate", ALLOCATE),
        ("conversions", c.c_void_p * 2),
        ("describe", DESCRIBE),
        ("stream", STREAM),
    ]


def giving(result, value):
    """Stores `value` through the C out-parameter `result`, and returns 0 for success."""
    result[0] = value
    return 0


class Gpu:
    """Presents NumPy views to kernels as GPU arrays, through DLPack's C exchange interface.

    PyTorch's tensors would not do for these tests, since they cannot have negative strides.
    """

    def __init__(self):
        self.scratch, self.allocations = {}, 0
        self._release = RELEASE(self.scratch.pop)
        self._exchange = Exchange(
            version=(1, 0),
            allocate=ALLOCATE(self._allocate),
            describe=DESCRIBE(lambda array, result: giving(result, array.description)),
            stream=STREAM(lambda kind, device, result: giving(result, self.stream())),
        )
        api = capsule(c.addressof(self._exchange), b"dlpack_exchange_api", None)
        self._type = type("GpuArray", (), {"__dlpack_c_exchange_api__": api})

    def _allocate(self, like, result, *_):
        memory = self.upload(np.full(-(-like[0].shape[0] // 16) * 16, 0xFF, "u1"))
        managed = Managed(release=self._release, tensor=Description(memory.data_ptr()))
        self.scratch[c.addressof(managed)] = managed, memory
        self.allocations, self.allocated = self.allocations + 1, like[0].shape[0]
        return giving(result, c.addressof(managed))

    def array(self, view, address=None, device=0):
        kind = (
            4
            if view.dtype == FLOATS[3]
            else 6
            if view.dtype == BOOL
            else "iuf".index(view.dtype.kind)
        )
        array, sizes = self._type(), c.c_int64 * view.ndim
        array.description = Description(
            address or view.ctypes.data,
            (CUDA, device),
            view.ndim,
            (kind, 8 * view.itemsize, 1, 0),
            sizes(*view.shape),
            sizes(*(stride // view.itemsize for stride in view.strides)),
        )
        return array

    def run(self, kernel, *views):
        """Like `kernel(*views)`, but on GPU copies that overlap just as the views do."""
        storage = storage_of(views)
        copies = {id(content): self.upload(content) for content, _ in storage}
        kernel(
            *(
                self.array(view, copies[id(content)].data_ptr() + offset)
                for view, (content, offset) in zip(views, storage, strict=True)
            )
        )
        for content, _ in storage:
            content[:] = copies[id(content)].cpu().numpy()


class ForeignArray:
    """An array of a library that has only `__dlpack__` for a GPU, as CuPy and JAX do."""

    device = None

    def __init__(self, gpu, array, tells_stream):
        self._gpu, self._tells_stream, self.asked_streams = gpu, tells_stream, []
        self._like = array = np.ascontiguousarray(array)
        self._memory = gpu.upload(array.reshape(-1).view("u1"))
        self._borrowed = gpu.array(array, self._memory.data_ptr())
        self._managed = LegacyManaged(self._borrowed.description)
        if tells_stream:
            self.__cuda_array_interface__ = {"stream": gpu.stream() or 1}

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, stream=None):
        self.asked_streams.append(stream)
        return capsule(c.addressof(self._managed), b"dltensor", None)

    def __array_namespace__(self):
        def asarray(array, device):
            return ForeignArray(self._gpu, array, self._tells_stream)

        def empty(shape, dtype, device):
            return asarray(np.ones(shape, dtype), device)

        return types.SimpleNamespace(asarray=asarray, empty=empty)

    def get(self):
        return self._memory.cpu().numpy().view(self._like.dtype).reshape(self._like.shape)


class Card(Gpu):
    def stream(self):
        return torch.cuda.current_stream().cuda_stream

    def upload(self, content):
        return torch.from_numpy(content).cuda()


class ModelState(c.Structure):
    _fields_ = [
        ("build", c.CFUNCTYPE(c.c_void_p, c.c_char_p)),
        ("launches", c.c_int),
        ("waits", c.c_int),
        ("own_allocations", c.c_int),
        ("stream", c.c_void_p),
    ]


class Model(Gpu):
    ENTRY = b"""
    template <class Parameter> void call(void (*kernel)(Parameter), const void* given) {
      kernel(*static_cast<const Parameter*>(given));
    }
    extern "C" void model_entry(const void* given) {
      call(tilewright::prelude::tilewright_kernel, given);
    }
    """

    def __init__(self, folder):
        super().__init__()
        self.library, self._built = folder / "model.so", []
        self._compile("-O1", MODEL / "driver.cpp", MODEL / "grid.cpp", "-o", self.library)
        self.state = ModelState.in_dll(c.CDLL(self.library), "model_state")
        self.state.build = type(self.state.build)(self._build)
        os.environ["TILEWRIGHT_CUDA_DRIVER"] = os.environ["TILEWRIGHT_NVRTC"] = str(self.library)

    @staticmethod
    def _compile(*arguments, source=None):
        command = ["c++", "-std=c++20", "-shared", "-fPIC", "-w", "-ffp-contract=off", *arguments]
        subprocess.run(command, input=source, check=True)

    def _build(self, source):
        path = self.library.with_name(f"kernel{len(self._built)}.so")
        self._built.append(c.create_string_buffer(bytes(path)))
        # A real GPU faults on a misaligned access, and NVRTC assumes that no signed integer
        # overflows. The model traps on both.
        checks = [
            "-fsanitize=alignment,signed-integer-overflow",
            "-fsanitize-undefined-trap-on-error",
        ]
        self._compile(
            *checks,
            "-include",
            MODEL / "device.h",
            "-xc++",
            "-",
            "-xnone",
            self.library,
            "-o",
            path,
            source=source + self.ENTRY,
        )
        return c.addressof(self._built[-1])

    def stream(self):
        return 0x5712EA

    def upload(self, content):
        return torch.from_numpy(fenced(content))
