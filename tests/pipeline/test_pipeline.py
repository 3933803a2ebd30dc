import pickle
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from helpers import build_conllu_record, needs_kiwi

from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.document.entities import Entity, Passage
from gumun.document.layers import Layer
from gumun.errors import UsageError
from gumun.pipeline import registry
from gumun.pipeline.config import PipelineConfig
from gumun.pipeline.pipeline import Pipeline


def build_conllu_batch(*words):
    return DocumentBatch(words=ConlluTable(build_conllu_record(*words).encode()))


class WholeTextTagger:
    """A minimal component that marks each passage as one entity."""

    requires = frozenset({Layer.TEXT})
    provides = frozenset({Layer.ENTITIES})
    uses_all_cores = False
    can_replicate_per_process = True

    def __init__(self, model_directory, analyzer, device, jobs, backend):
        self.backend = backend
        self.entity_type = model_directory.name

    def annotate_batch(self, batch):
        passages = [
            replace(passage, entities=[Entity(0, len(passage.text), self.entity_type)]) for passage in batch.passages
        ]
        return replace(batch, passages=passages)


def test_component_needs_only_registry_entry(monkeypatch):
    monkeypatch.setitem(sys.modules, "whole_text_tagger", SimpleNamespace(WholeTextTagger=WholeTextTagger))
    entry = registry.ComponentEntry(Layer.ENTITIES, "whole_text_tagger:WholeTextTagger", "entity_model", "ko-ner")
    monkeypatch.setattr(registry, "COMPONENTS", (entry,))
    pipeline = Pipeline.load(PipelineConfig(frozenset({Layer.ENTITIES})), jobs=2)

    batches = list(pipeline.annotate_batches(build_conllu_batch("가" * length) for length in range(1, 20)))

    assert [batch.passages[0].entities for batch in batches] == [[(0, length, "ko-ner")] for length in range(1, 20)]


@needs_kiwi
def test_trees_and_entities_are_added_to_one_batch():
    pipeline = Pipeline.load(PipelineConfig(frozenset({Layer.TREES, Layer.ENTITIES})), jobs=1)
    passages = [Passage("김민수가 왔다. 비가 온다.", line=3), Passage(" ", line=4), Passage("끝", line=5)]

    batch = pipeline.annotate_batch(DocumentBatch(format="text", passages=passages))

    assert batch.sentence_counts.tolist() == [2, 0, 1]
    assert batch.words.line_numbers.tolist() == [3, 3, 5]
    assert batch.words.heads.tolist() == [2, 0, 2, 0, 0]
    assert batch.passages[0].entities == [Entity(0, 3, "PS")]


@needs_kiwi
def test_pipeline_is_replicable_only_after_running_without_kiwi(model):
    pipeline = Pipeline.load(PipelineConfig(model=str(model), device="cpu"), jobs=1)
    assert not pipeline.can_replicate_per_process

    pipeline.annotate_batch(build_conllu_batch("책을 _ _ 책+을 NNG+JKO"))
    assert pipeline.can_replicate_per_process

    pipeline.annotate_batch(build_conllu_batch("책을"))
    assert not pipeline.can_replicate_per_process


def test_config_pickles_and_lists_its_files(model, write_file):
    dictionary_path = write_file("카뱅\n")
    config = PipelineConfig(model=str(model), user_dictionary=str(dictionary_path))

    files = pickle.loads(pickle.dumps(config)).list_files()

    assert model / "config.json" in files["model"]
    assert files["user_dictionary"] == [dictionary_path]


def test_frames_require_role_model():
    with pytest.raises(UsageError, match="`role_model` is required"):
        Pipeline.load(PipelineConfig(frozenset({Layer.FRAMES})))
