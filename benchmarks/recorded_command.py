"""Run a gumun command, and record when each chunk of its output was ready.

    python benchmarks/recorded_command.py RECORD.json real|null ARGUMENT...

With `null`, the GPU's server process answers each request at once, and needs neither a GPU nor PyTorch.
"""

import json
import sys
import time
from pathlib import Path


class NullBackend:
    """Attaches each word to the next one, with the first label. Each character becomes a morpheme."""

    uses_all_cores = False

    def __init__(self, character_label_id):
        from gumun.inference.preprocessing import RequestPreprocessor

        self.preprocessor = RequestPreprocessor()
        self.max_tokens = 1 << 19
        self._character_label_id = character_label_id

    def predict_batch(self, request):
        import numpy as np

        from gumun.arrays.segments import compute_segment_positions
        from gumun.inference.backend import ArrayBatch, Level

        lengths = request.sentence_lengths
        heads = (compute_segment_positions(lengths) + 2).astype(np.int16)
        heads[lengths.cumsum() - 1] = 0
        zeros = np.zeros_like(heads)
        result = ArrayBatch.create(lengths, heads=heads, label_ids=zeros, upos_ids=zeros, feats_ids=zeros)
        if Level.CHARACTER not in request.row_counts:
            return result
        counts = request.row_counts[Level.CHARACTER]
        label_ids = np.full(counts.sum(), self._character_label_id, np.int16)
        return result.add_arrays(Level.CHARACTER, counts, character_label_ids=label_ids)


def load_null_backends(config, gpu_index):
    from gumun.inference.joining import JoiningBackend
    from gumun.model_store.resolution import find_model
    from gumun.parsers.config import read_parser_config
    from gumun.taggers.morphology.labels import starts_morpheme

    morphology = read_parser_config(find_model(config.model)).treebanks[0].morphology
    label_id = list(map(starts_morpheme, morphology.labels)).index(True) if morphology else 0
    return {layer: JoiningBackend(NullBackend(label_id)) for layer in config.layers}


def main():
    start_time = time.perf_counter()
    record_path, network = sys.argv[1:3]
    del sys.argv[1:3]
    from gumun import cli

    cli.configure_process()  # before NumPy is imported
    from gumun.inference import gpu_detection
    from gumun.jobs import gpu_executor
    from gumun.jobs.job import Job

    if network == "null":
        gpu_detection.has_cuda_driver = gpu_detection.count_gpus = lambda: 1
        gpu_executor.load_gpu_backends = load_null_backends
    chunks = []
    track_results = Job.track_results

    def record_results(job, results):
        for result in track_results(job, results):
            chunks.append((time.perf_counter() - start_time, len(result.data)))
            yield result

    Job.track_results = record_results
    try:
        cli.main()
    finally:
        Path(record_path).write_text(json.dumps(chunks))


if __name__ == "__main__":
    main()
