"""Loaders for a GPU's server process that need no GPU. The server imports this module."""

import os
import signal
from unittest.mock import patch

from gumun.inference.joining import JoiningBackend
from gumun.inference.preprocessing import RequestPreprocessor
from gumun.jobs import gpu_server


def load_on_cpu_tensors(config, gpu_index):
    """Load the backends that a GPU has, with float32 networks on the CPU."""
    from gumun.inference.torch_backend import PackedTaggerBackend
    from gumun.parsers.torch_backend import PackedParserBackend

    def create_parser_backend(network, options, jobs):
        return PackedParserBackend(network, options)

    def create_tagger_backend(network, settings, decoder, jobs):
        return PackedTaggerBackend(network, decoder)

    with (
        patch("gumun.inference.devices.select_gpu"),
        patch("gumun.inference.weights.prepare_for_inference", lambda network, device, quantize: network),
        patch("gumun.parsers.torch_backend.create_parser_backend", create_parser_backend),
        patch("gumun.inference.torch_backend.create_tagger_backend", create_tagger_backend),
    ):
        return gpu_server.load_gpu_backends(config, gpu_index)


class StubBackend:
    max_tokens = 1000
    preprocessor = RequestPreprocessor()

    def __init__(self, predict_batch):
        self.predict_batch = predict_batch


def load_stub(config, gpu_index, predict):
    """Load a backend that returns `predict(request, gpu_index)`."""
    return dict.fromkeys(config.layers, JoiningBackend(StubBackend(lambda request: predict(request, gpu_index))))


def predict_gpu_index(request, gpu_index):
    """Make every word a root, whose label id is the GPU's index."""
    zeros = 0 * request["feature_ids"][:, 0]
    return request.create(request.sentence_lengths, heads=zeros, label_ids=zeros + gpu_index)


def kill_server(request, gpu_index):
    os.kill(os.getpid(), signal.SIGKILL)


def kill_workers(request, gpu_index):
    import psutil

    for process in psutil.Process().parent().children():
        if process.pid != os.getpid() and "spawn_main" in "".join(process.cmdline()):
            process.kill()
    return predict_gpu_index(request, gpu_index)


def raise_device_error(request, gpu_index):
    raise RuntimeError("device-side assert triggered\nmore details")


def fail_to_load(config, gpu_index):
    raise RuntimeError("all devices are busy")
