"""A user's Python file, with the modules beside it that it imports."""

import ast
import contextlib
import hashlib
import sys
from collections.abc import Iterator
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType

from hf_ttseval.errors import InputError, brief
from hf_ttseval.files import sha256_json

# Python imports a module once, so an edit after that would be signed and not run.
_imported_as: dict[Path, bytes] = {}


class SourceFile:
    """Read once, so that the code that runs is the code that was signed."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"--asr: there is no file {path}.")
        self.path = path.resolve()
        self._sources: dict[Path, bytes] = {}
        self._read(self.path)
        self.digest = sha256_json({self._module_name(file): _digest(code) for file, code in self._sources.items()})

    def run(self) -> ModuleType:
        self._refuse_stale_neighbours()
        # Under a name of its own, so that it neither hides another module nor is taken for one.
        module = ModuleType(f"_ttseval_asr_{self.digest[:12]}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # dataclasses look their module up
        invalidate_caches()
        try:
            with self.neighbours_importable():
                exec(compile(self._sources[self.path], self.path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"--asr: running {self.path} failed ({brief(error)}).") from error
        finally:
            sys.modules.pop(module.__name__, None)  # or `release_models` could not free what it loaded
        return module

    @contextlib.contextmanager
    def neighbours_importable(self) -> Iterator[None]:
        sys.path.insert(0, folder := str(self.path.parent))
        try:
            yield
        finally:
            if folder in sys.path:
                sys.path.remove(folder)

    def _read(self, file: Path) -> None:
        try:
            self._sources[file] = file.read_bytes()
            tree = ast.parse(self._sources[file], file.name)
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"--asr: cannot read {file} as Python ({brief(error)}).") from None
        for imported in self._imports(tree, file):
            if imported not in self._sources and imported.is_file():
                self._read(imported)

    def _imports(self, tree: ast.AST, file: Path) -> Iterator[Path]:
        """Every place beside the file that an import statement could mean."""
        for node in ast.walk(tree):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                place = file.parents[min(level, len(file.parents)) - 1] if level else self.path.parent
                for part in filter(None, f"{package}.{alias.name}".split(".")):
                    place /= part
                    yield from (place.with_name(f"{part}.py"), place / "__init__.py")

    def _refuse_stale_neighbours(self) -> None:
        for file, code in self._sources.items():
            if file == self.path:
                continue
            if (loaded := sys.modules.get(self._module_name(file))) is None:
                _imported_as[file] = code
            elif Path(getattr(loaded, "__file__", None) or "").resolve() != file.resolve():
                raise InputError(f"--asr: {file} has the name of a module that is already imported. Rename it.")
            elif _imported_as.setdefault(file, code) != code:
                raise InputError(f"--asr: {file} has changed since it was imported. Start Python again.")

    def _module_name(self, file: Path) -> str:
        inside = file.relative_to(self.path.parent) if file.is_relative_to(self.path.parent) else Path(file.name)
        return ".".join(inside.with_suffix("").parts).removesuffix(".__init__")


def _digest(code: bytes) -> str:
    return hashlib.sha256(code.replace(b"\r\n", b"\n")).hexdigest()
