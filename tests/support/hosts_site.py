"""A stack on test hosts, which a module's tests edit and update one after another."""

from gpuyard.components.kube import is_true, wait_for

PODS = "/api/v1/namespaces/default/pods"


class Site:
    def __init__(self, lab, project, target, **stack_arguments):
        self.lab, self.project, self.calls = lab, project, lab.attach(project)
        self.stack = lab.stack(target, **stack_arguments)
        self.cluster, self.pools, self.secrets = self.stack["cluster"], self.stack["pools"], {}
        # The SSH commands of the last run.
        self.ssh = []

    def save(self):
        self.project.configure(self.stack)
        for path, value in self.secrets.items():
            self.project.set_secret(path, value)
        return self.project

    def up(self, check=True):
        before = len(self.calls())
        result = self.save().up(check=check)
        self.ssh = self.calls()[before:]
        self.failed = result.returncode != 0
        if not self.failed:
            self.kubectl = self.lab.kubectl(self.project)
        return result.output

    def refused(self):
        """The error of an `up` that must fail."""
        output = self.up(check=False)
        assert self.failed, output
        return output

    @property
    def reached(self):
        """The names of the hosts that the last run logged in to."""
        addresses = {call["host"] for call in self.ssh}
        return {name for name, host in self.lab.hosts.items() if host.address in addresses}

    def ready(self):
        return {name for name, node in self.kubectl.nodes().items() if is_true(node, "Ready")}

    def start_pod(self, name, container=(), labels=None, **spec):
        """Returns it once it runs."""
        main = {"name": "main", "image": "test.invalid/busybox:1", **dict(container)}
        metadata = {"name": name, "labels": labels or {}}
        self.kubectl.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [main], **spec}}
        )
        running = wait_for(lambda: self.kubectl.pods()[name]["status"]["phase"] == "Running", 240, 2)
        assert running, self.kubectl("describe", "pod", name)
        return self.kubectl.pods()[name]


def taints(node):
    """Without `not-ready`, which Kubernetes takes off some seconds after a node turns Ready."""
    return {
        f"{taint['key']}={taint.get('value', '')}:{taint['effect']}"
        for taint in node["spec"].get("taints", [])
        if taint["key"] != "node.kubernetes.io/not-ready"
    }
