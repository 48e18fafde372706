"""What the launcher loads once, for all the runs that it forks."""

import threading

from clickrank_app import quiet

with quiet.loading_frameworks():
    import clickrank.report  # noqa: F401
    import clickrank_app.step_display  # noqa: F401
    import pipeline.beam_runner
    import pipeline.dag
    import pipeline.local  # noqa: F401

from tensorflow.python.eager import context

# A fork copies one thread only. It is safe because importing starts neither TensorFlow's runtime nor Beam's.
assert threading.active_count() == 1
assert context.context_safe() is None or not context.context_safe()._initialized
