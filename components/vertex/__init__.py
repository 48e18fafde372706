"""What the steps ask of Google Cloud: Dataflow, a CustomJob, an endpoint. The SDK is imported on use."""
