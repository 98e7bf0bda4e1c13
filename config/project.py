"""A Pulumi project: what its Pulumi.yaml says of its name, its program, its stack files and their config."""

from dataclasses import dataclass
from pathlib import Path

from .documents import Document, child, text_of

_SUFFIXES = ("yaml", "yml", "json")


@dataclass(frozen=True)
class Project:
    document: Document

    @classmethod
    def around(cls, folder: Path) -> "Project | None":
        """The nearest project at or above a folder, as Pulumi finds it."""
        folder = folder.absolute()
        files = (each / f"Pulumi.{suffix}" for each in (folder, *folder.parents) for suffix in _SUFFIXES)
        return next((cls(Document.read(file)) for file in files if file.is_file()), None)

    @classmethod
    def of(cls, stack_file: Path) -> "Project | None":
        """The project that keeps its stack files where this one is."""
        found = cls.around(stack_file.parent)
        return found if found and stack_file.parent.resolve() == found.stacks.resolve() else None

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    @property
    def name(self) -> str:
        return self._text("name")

    @property
    def stacks(self) -> Path:
        return self.folder / (self._text("stackConfigDir") or self._text("config"))

    @property
    def program(self) -> Path:
        main = self.folder / self._text("main")
        return main / "__main__.py" if main.is_dir() else main

    def stack_file(self, stack: str) -> Path:
        """A stack's full name may start with an organisation, which its file's name does not."""
        files = [self.stacks / f"Pulumi.{stack.rpartition('/')[2]}.{suffix}" for suffix in _SUFFIXES]
        return next((file for file in files if file.exists()), files[0])

    def _text(self, key: str) -> str:
        return text_of(child(self.document.root, key))
