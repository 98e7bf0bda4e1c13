# Ray's images have no PyTorch, so each Ray pod installs it when a job first needs it there.
# To skip that wait, put it in an image of your own and set gpuyard:ray.image.
pip:
  # Built for CUDA 12.8, like Ray's GPU image. Later releases need driver 580.
  - torch==2.10.0
config:
  setup_timeout_seconds: 1800
env_vars:
  # A pool at zero must boot a node and pull the image. Ray Train would start over every minute.
  RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S: "1800"
