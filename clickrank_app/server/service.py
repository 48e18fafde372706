"""What both protocols share: the version that is serving, and the queue before it."""

from clickrank.config.serving import ServingConfig
from clickrank_app.server.batcher import Batcher
from clickrank_app.server.metrics import Metrics
from clickrank_app.server.model import Model
from clickrank_app.server.refusals import NotFound, Unavailable, shown


class Service:
    def __init__(self, name: str, limits: ServingConfig) -> None:
        self.name = name
        self.limits = limits
        self.metrics = Metrics()
        self.batcher = Batcher(limits, self.metrics)
        self.rest_requests = 0
        """Predict requests in progress. gRPC counts its own."""
        self.stopping = False
        self._model: Model | None = None

    def swap(self, model: Model) -> None:
        """Requests that are already parsed finish on the version that they began with."""
        self._model = model
        self.metrics.version.set(model.version)

    def model(self, name: str | None = None, version: str | None = None) -> Model:
        """The serving model, provided that it is the one that a client asks for."""
        model = self._model
        if name not in (None, self.name):
            raise NotFound(f"There is no model {shown(name)} here. This server has {self.name!r}.")
        if model is None:
            raise Unavailable("The model is still loading.")
        if version is not None and version.lstrip("0") != str(model.version):
            raise NotFound(f"Version {shown(version)} is not serving. Version {model.version} is.")
        return model

    def status(self, model: Model) -> dict[str, object]:
        """TensorFlow Serving's GetModelStatusResponse, in its JSON form."""
        healthy = {"error_code": "OK", "error_message": ""}
        return {
            "model_version_status": [{"version": str(model.version), "state": "AVAILABLE", "status": healthy}]
        }
