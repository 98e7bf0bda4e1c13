# Distributed PyTorch with Kubeflow Trainer, without Ray. Start a run with:
#   kubectl -n <your namespace> create -f trainjob.yaml
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  generateName: torch-
spec:
  runtimeRef:
    # Any GPU pool. `torch-<pool>` keeps the job to one. Both bring the tolerations and the runtime class.
    name: torch-gpu
  trainer:
    # Raise either number to use more GPUs. torchrun starts one process for each.
    numNodes: 1
    resourcesPerNode:
      requests:
        cpu: 500m
        memory: 2Gi
      limits:
        nvidia.com/gpu: 1
    # For real work, set `image` to one with your code, and this to [torchrun, train.py].
    command:
      - torchrun
      - --no-python
      - python
      - -uc
      - |
        import json
        import os

        import torch
        from torch import distributed, nn

        on_gpu = torch.cuda.is_available()
        device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
        if on_gpu:
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if on_gpu else "gloo")
        rank, size = distributed.get_rank(), distributed.get_world_size()
        print(f"worker {rank + 1} of {size} is on {torch.cuda.get_device_name() if on_gpu else 'cpu'}")

        # Every process learns the same ten patterns, from noisy copies of its own.
        torch.manual_seed(0)
        patterns = torch.randn(10, 256, device=device)
        torch.manual_seed(1 + rank)

        layers = nn.Sequential(nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10))
        model = nn.parallel.DistributedDataParallel(layers.to(device))
        optimizer = torch.optim.AdamW(model.parameters())
        for step in range(301):
            labels = torch.randint(10, (128,), device=device)
            samples = 0.3 * patterns[labels] + torch.randn(128, 256, device=device)
            loss = nn.functional.cross_entropy(model(samples), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if rank == 0 and step % 50 == 0:
                print("metrics:", json.dumps({"step": step, "loss": loss.item()}))
        distributed.destroy_process_group()
