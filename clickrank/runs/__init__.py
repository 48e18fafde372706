"""One run of the pipeline: its plan, its steps' results, its summary and its report."""
