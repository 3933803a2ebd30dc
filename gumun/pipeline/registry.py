"""The components that a pipeline can have. To add one, write its module and add an entry to `COMPONENTS`."""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from gumun.document.layers import Layer
from gumun.errors import UsageError
from gumun.inference.backend import Backend
from gumun.inference.joining import JoinableBackend, JoiningBackend
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.model_store.resolution import find_model
from gumun.pipeline.component import NetworkComponent
from gumun.pipeline.config import PipelineConfig


class ComponentEntry(NamedTuple):
    """How to load the component that produces `layer`.

    Attributes:
        class_path: `module:Class`. The module is imported only if it is used. The class takes a model directory, a
            `KiwiAnalyzer`, `device`, `jobs`, `backend` and `option_fields`, and has `has_graph(model_directory)`.
        model_field: The field of `PipelineConfig` that names the model.
        default_model: The bundled model that is used if that field is None; empty if there is none.
        option_fields: The other fields of `PipelineConfig` that are passed to the class, by keyword.
    """

    layer: Layer
    class_path: str
    model_field: str
    default_model: str = ""
    option_fields: tuple[str, ...] = ()

    def find_model(self, config: PipelineConfig) -> Path:
        model = getattr(config, self.model_field)
        if model is None and not self.default_model:
            raise UsageError(f"`{self.model_field}` is required, because no bundled model produces {self.layer}")
        return find_model(model, self.default_model)

    def _import_class(self) -> Any:
        module_name, class_name = self.class_path.split(":")
        return getattr(import_module(module_name), class_name)

    def has_graph(self, config: PipelineConfig) -> bool:
        """Return whether the model has an ONNX graph, with which it runs on a CPU without PyTorch."""
        return bool(self._import_class().has_graph(self.find_model(config)))

    def load_component(
        self, config: PipelineConfig, analyzer: KiwiAnalyzer, jobs: int, backend: Backend | None = None
    ) -> NetworkComponent:
        """Load the component. If its network is on a GPU, the requests of concurrent calls are joined."""
        options = {name: getattr(config, name) for name in self.option_fields}
        component: NetworkComponent = self._import_class()(
            self.find_model(config), analyzer, device=config.device, jobs=jobs, backend=backend, **options
        )
        if isinstance(component.backend, JoinableBackend):
            component.backend = JoiningBackend(component.backend)
        return component


#: In the order in which they run.
COMPONENTS = (
    ComponentEntry(
        Layer.TREES,
        "gumun.parsers.predictor:ParserPredictor",
        "model",
        "ko",
        ("morphology", "treebank", "confidence", "beam"),
    ),
    ComponentEntry(Layer.ENTITIES, "gumun.taggers.entities.predictor:EntityPredictor", "entity_model", "ko-ner"),
    ComponentEntry(Layer.FRAMES, "gumun.taggers.semantic_roles.predictor:RolePredictor", "role_model"),
)


def select_components(config: PipelineConfig) -> list[ComponentEntry]:
    """Return the entries that produce `config.layers`."""
    return [entry for entry in COMPONENTS if entry.layer in config.layers]
