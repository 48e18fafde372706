"""The pipeline on Vertex AI: its KFP spec, jobs and schedules."""
