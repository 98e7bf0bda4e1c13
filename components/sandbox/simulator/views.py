"""A local copy of a collection, kept current by a watch."""

import time
from threading import Event, Thread

from ...kube import Kube, KubeError, Object


class View:
    def __init__(self, kube: Kube, path: str) -> None:
        self.path = path
        self._kube = kube
        self._by_uid: dict[str, Object] = {}
        self._loaded = Event()
        Thread(target=self._follow, daemon=True).start()

    def objects(self) -> list[Object]:
        self._loaded.wait()
        return list(self._by_uid.values())

    def _follow(self) -> None:
        while True:
            try:
                self._list_and_watch()
            except (KubeError, ValueError):
                time.sleep(1)

    def _list_and_watch(self) -> None:
        listing = self._kube.request("GET", self.path)
        self._by_uid = {obj["metadata"]["uid"]: obj for obj in listing["items"]}
        self._loaded.set()
        version = listing["metadata"]["resourceVersion"]
        for event in self._kube.watch(self.path, resourceVersion=version, timeoutSeconds="60"):
            if event["type"] == "ERROR":
                return
            uid = event["object"]["metadata"]["uid"]
            if event["type"] == "DELETED":
                self._by_uid.pop(uid, None)
            else:
                self._by_uid[uid] = event["object"]
