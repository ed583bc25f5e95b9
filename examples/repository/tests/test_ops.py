import my_ops
import torch
from torch_npu.testing.testcase import TestCase


class TestOps(TestCase):
    def test_scale_add(self):
        x, y = torch.randn(2, 1000)
        self.assertRtolEqual(my_ops.scale_add(x.npu(), y.npu(), 3.0).cpu(), x * 3 + y)

    def test_row_sum(self):
        x = torch.randn(100, 300)
        self.assertRtolEqual(my_ops.row_sum(x.npu()).cpu(), x.sum(-1))
