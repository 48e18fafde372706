"""What the launcher loads once, for all the runs that it forks."""

import threading

from clickrank_app.terminal import quiet

with quiet.loading_frameworks():
    import clickrank.runs.report  # noqa: F401
    import clickrank_app.terminal.step_display  # noqa: F401
    import pipeline.dag
    import pipeline.runners.local.beam_runner
    import pipeline.runners.local.run  # noqa: F401

from tensorflow.python.eager import context

# A fork copies one thread only. It is safe because importing starts neither TensorFlow's runtime nor Beam's.
assert threading.active_count() == 1
assert context.context_safe() is None or not context.context_safe()._initialized
