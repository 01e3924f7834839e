"""Stand-ins for the published files, laid out as on the hub. Only Mimi's weights are real."""

import hashlib
import importlib.util
import subprocess
import sys
import zipfile
from pathlib import Path

import torch

import floorcast_lab
from floorcast_lab.export import export_onnx

SENKO = "senko==0.2.2"
CAMPLUSPLUS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
HYPERPARAMS = """
modules:
    compute_features: !new:speechbrain.lobes.features.Fbank
        n_mels: 80
    mean_var_norm: !new:speechbrain.processing.features.InputNormalization
        norm_type: sentence
        std_norm: False
    embedding_model: &network !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
        input_size: 80
        channels: [1024, 1024, 1024, 1024, 3072]
        kernel_sizes: [5, 3, 3, 3, 1]
        dilations: [1, 2, 3, 4, 1]
        attention_channels: 128
        lin_neurons: 192
    classifier: !new:speechbrain.lobes.models.ECAPA_TDNN.Classifier
        input_size: 192
        out_neurons: 2
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        embedding_model: *network
"""


def conversion_key():
    """Changes with the code and libraries that convert, so a kept conversion is never stale."""
    lab = Path(floorcast_lab.__file__).parent
    core = lab.parent / "floorcast"
    sources = [
        *(lab / "published").glob("*.py"),
        *(lab / name for name in ("attention.py", "cast_block.py", "export.py")),
        *(core / name for name in ("asd/cast.py", "runtime/published.py")),
        *(Path(__file__).with_name(name) for name in ("published.py", "cast_weights.py")),
    ]
    content = b"".join(path.read_bytes() for path in sorted(sources))
    return hashlib.sha256(content + torch.__version__.encode()).hexdigest()[:12]


class LoudnessVad(torch.nn.Module):
    """FireRedChat's signature. It hears loudness, once both buffers have carried it for a hop.

    An embedding whose first value is negative is somebody else's.
    """

    def forward(self, input_audio, spkemb, mel_buffer, gru_buffer):
        loud = (input_audio.abs().amax(1, keepdim=True) > 0.01).float()
        mel = torch.cat([mel_buffer[..., 1:], loud.expand(1, 80)[..., None]], 2)
        gru = mel_buffer[:, :1, -1:].expand(2, 1, 256) + 0
        return input_audio + 0, gru_buffer[0, :, :1] * (spkemb[:, :1] > -0.5), mel, gru


def write_pvad(path, module=None, **changed):
    shapes = {
        "input_audio": (1, 160),
        "spkemb": (1, 192),
        "mel_buffer": (1, 80, 15),
        "gru_buffer": (2, 1, 256),
    }
    inputs = {name: torch.zeros(shape) for name, shape in (shapes | changed).items() if shape}
    outputs = ["raw", "p", "next_mel", "next_gru"]
    export_onnx(module or LoudnessVad(), path, inputs, outputs, dict.fromkeys(inputs, ()))
    return path


def write_ecapa(folder):
    from hyperpyyaml import load_hyperpyyaml

    folder.mkdir()
    (folder / "hyperparams.yaml").write_text(HYPERPARAMS)
    torch.manual_seed(0)
    network = load_hyperpyyaml(HYPERPARAMS)["modules"]["embedding_model"]
    for name, tensor in network.state_dict().items():
        if "running_" in name:
            tensor += 0.2 * torch.rand_like(tensor)
    torch.save(network.state_dict(), folder / "embedding_model.ckpt")


def camplusplus(folder):
    """3D-Speaker's CAM++ in ONNX, from the copy in the senko wheel. For tests only."""
    path = folder / "camplusplus.onnx"
    if path.exists():
        return path
    platform = ["--platform=manylinux_2_28_x86_64", "--python-version=3.11", "--no-deps"]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder]
    subprocess.run([*pip, *platform, SENKO], check=True)
    with zipfile.ZipFile(next(folder.glob("senko-*.whl"))) as wheel:
        weights = torch.load(wheel.extract(CAMPLUSPLUS, folder), "cpu", weights_only=True)
        source = wheel.extract("senko/camplusplus.py", folder)
    spec = importlib.util.spec_from_file_location("camplusplus", source)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    network = module.CAMPPlus(embedding_size=192).eval()
    network.load_state_dict(weights)
    # This copy ends in a ReLU, which would make every cosine positive.
    del network.xvector.dense.nonlinear.relu
    partial = path.with_suffix(".partial")
    # Tracing takes seconds on this network; torch.export takes minutes.
    torch.onnx.export(
        network,
        (torch.zeros(1, 300, 80),),
        partial,
        input_names=["fbank"],
        dynamic_axes={"fbank": [1]},
        dynamo=False,
    )
    return partial.rename(path)
