"""A Kubeflow pipeline that runs ../ray-train on the RayCluster, and then checks its accuracy.

`python pipeline.py` writes pipeline.yaml, which holds the training code as it is at that moment.
"""

from pathlib import Path

from kfp import compiler, dsl

# Only its job client is used, so it need not be the image that the cluster runs.
RAY_IMAGE = "docker.io/rayproject/ray:2.55.0-py312"
TRAINING = Path(__file__).resolve().parent.parent / "ray-train"


@dsl.component(base_image=RAY_IMAGE, embedded_artifact_path=str(TRAINING))
def train_on_ray(
    code: dsl.EmbeddedInput[dsl.Dataset],
    workers: int,
    epochs: int,
    options: str,
    scores: dsl.Output[dsl.Metrics],
) -> float:
    """Submit the job and follow it. The step needs no GPU, and finds Ray's address and token in its pod."""
    import json
    import re
    import shlex
    import signal
    import sys
    import time
    from pathlib import Path

    import yaml
    from ray.job_submission import JobStatus, JobSubmissionClient

    client = JobSubmissionClient()
    command = ["python", "train.py", f"--workers={workers}", f"--epochs={epochs}", *shlex.split(options)]
    environment = yaml.safe_load(Path(code.path, "runtime-env.yaml").read_bytes())
    job = client.submit_job(
        entrypoint=shlex.join(command), runtime_env=environment | {"working_dir": code.path}
    )

    # A step that is stopped must not leave its job holding GPUs.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("The step was stopped."))
    log, ended = "", False
    try:
        while not ended:
            time.sleep(5)
            info = client.get_job_info(job)
            shown, log, ended = len(log), client.get_job_logs(job), info.status.is_terminal()
            print(log[shown:], end="", flush=True)
    finally:
        if not ended:
            client.stop_job(job)
    if info.status != JobStatus.SUCCEEDED:
        raise RuntimeError(f"Ray job {job} ended as {info.status}: {info.message}")

    reports = re.findall(r"metrics: (\{.*\})", log)
    if not reports:
        raise RuntimeError(f"Ray job {job} trained no epoch. If it resumed a finished run, raise `epochs`.")
    last = json.loads(reports[-1])
    for name, value in last.items():
        scores.log_metric(name, value)
    return last["accuracy"]


@dsl.component(base_image=RAY_IMAGE)
def check_accuracy(accuracy: float, least: float) -> None:
    """Steps that publish the model belong after this one."""
    if not accuracy >= least:
        raise ValueError(f"The accuracy is {accuracy:.3f}, and at least {least} is needed.")


@dsl.pipeline(name="ray-train")
def ray_train(workers: int = 1, epochs: int = 5, options: str = "", min_accuracy: float = 0.8) -> None:
    """Train on Ray.

    Args:
        workers: How many GPUs to train on.
        epochs: How many times to go through the data.
        options: More arguments of train.py, such as `--pool train` or `--cpu`.
        min_accuracy: The run fails below this accuracy.
    """
    training = train_on_ray(workers=workers, epochs=epochs, options=options)
    # A cached step would report an old result and train nothing.
    training.set_caching_options(False)
    check_accuracy(accuracy=training.outputs["Output"], least=min_accuracy)


if __name__ == "__main__":
    compiler.Compiler().compile(ray_train, "pipeline.yaml")
