"""The synthetic CAST-ASD checkpoint that the reference outputs were computed with."""

import json
import zlib

import numpy as np
import torch

CONSTANTS = {"num_batches_tracked": 0, "mean": 0.4161, "std": 0.1688, "gate": 0.7}


def _draw(key, shape):
    u = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, size=shape)
    name = key.rpartition(".")[2]
    if name in CONSTANTS:
        return np.full(shape, CONSTANTS[name])
    if name in ("running_mean", "bias", "beta"):
        return 0.1 * u
    if name == "running_var":
        return 1 + 0.5 * u
    if shape == [1]:
        return 0.25 + 0.1 * u
    if name == "gamma" or len(shape) == 1:
        return 1 + 0.3 * u
    rows = u.reshape(shape[0], -1)
    fan_in = rows.shape[1]
    if fan_in > 3:
        rows = rows - rows.mean(1, keepdims=True)
    doubled = key.endswith(("q_proj.weight", "audio_frontend.proj.weight"))
    gain = 1.5 if ".resnet." in key else 2 if doubled else 1
    return (rows * gain * np.sqrt(3 / fan_in)).reshape(shape)


def synthetic_checkpoint(shared):
    entries = json.loads((shared / "oracles/cast-asd/state_dict.json").read_text())
    tensors = {
        key: torch.from_numpy(_draw(key, entry["shape"]).astype(entry["dtype"]))
        for key, entry in entries.items()
    }
    return {"state_dict": tensors, "hyper_parameters": {"asd": {"causal": True}}}
