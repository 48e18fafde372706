"""Open-source Kubeflow Pipelines v2: the spec, the entry point of its tasks, and the client."""
