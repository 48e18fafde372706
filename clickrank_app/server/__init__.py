"""The model server: TensorFlow Serving's REST and gRPC protocols, and Vertex AI's container contract."""
