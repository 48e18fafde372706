"""Whether data and models are fit for use: metrics, data checks and the gate."""
