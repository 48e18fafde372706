# Daily retraining on Vertex AI: Dataflow prepares the data, a TPU v5e trains, an endpoint serves.
# It compiles as it is. To run it, put in your own project, bucket and image digests: see docs/vertex-ai.md.
#
#   clickrank compile examples/vertex.yaml --out pipeline.yaml
#   clickrank submit examples/vertex.yaml --wait
#   clickrank schedule apply examples/vertex.yaml

name: ctr
workdir: gs://my-bucket/clickrank/ctr

data:
  path: gs://my-bucket/logs  # A folder for each day, such as 2026-03-01/, in Criteo's layout.

window:
  train_days: 7
  marker: _SUCCESS   # A day counts once its writer has finished.
  max_age_hours: 36  # Fail, rather than retrain on old days, if the logs stop coming.

features:
  categorical: {top_k: 5000000}  # Each chip of a v5e holds all tables, in 16 GB.

model:
  embedding_layer: tpu

training:
  strategy: tpu
  batch_size: 16384

vertex:
  project: my-project
  region: us-west1
  image: us-west1-docker.pkg.dev/my-project/clickrank/clickrank@sha256:0000000000000000000000000000000000000000000000000000000000000000
  service_account: clickrank@my-project.iam.gserviceaccount.com
  labels:
    team: ads

  schedule:
    cron: "30 4 * * *"
    time_zone: America/Los_Angeles

  steps:
    Trainer: {cpu: 4, memory_gb: 32, retries: 1}  # Waits for the TPU, then exports the model on a CPU.

  dataflow:
    max_workers: 20

  training:
    machine_type: ct5lp-hightpu-4t
    tpu_topology: 2x2
    image: us-west1-docker.pkg.dev/my-project/clickrank/clickrank-tpu@sha256:0000000000000000000000000000000000000000000000000000000000000000
    timeout_hours: 6

  endpoint:
    min_replicas: 2
    max_replicas: 10
    keep_deployed: 1  # Yesterday's model stays ready, so a rollback takes seconds.
