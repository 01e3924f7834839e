"""Mixed precision, where the hardware has it."""

import torch


def low_precision(device: torch.device) -> torch.autocast:
    """bfloat16 is several times faster with its instructions, and far slower without."""
    native = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
