"""One folder for each platform that runs the DAG."""
