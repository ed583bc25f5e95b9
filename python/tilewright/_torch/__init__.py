"""The torch.compile back end. Only this package imports PyTorch as it loads."""
