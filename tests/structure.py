"""Checks the Rust source: no circle of imports among a folder's modules, and few `impl` blocks for a type."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

MOST_IMPL_BLOCKS = 8
Module = tuple[str, ...]


def code_of(file: Path) -> str:
    """Without comments and tests."""
    return re.sub(r"//.*", "", re.split(r"#\[cfg\(test\)\]\nmod \w+ \{", file.read_text())[0])


def expand(tree: str) -> Iterator[list[str]]:
    """The paths of a `use` tree."""
    inner = re.search(r"((?:\w+::)*)\{([^{}]*)\}", tree)
    if inner:
        flat = ",".join(inner[1] + item.strip() for item in inner[2].split(",") if item.strip())
        yield from expand(tree[:inner.start()] + flat + tree[inner.end():])
    else:
        yield from (path.split(" as ")[0].strip().split("::") for path in tree.split(","))


class Crate:
    def __init__(self, source: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            if "tests" not in parts:
                self.code[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] = code_of(file)

    def imports(self, module: Module) -> Iterator[list[str]]:
        for tree in re.findall(r"\buse ([^;]+);", self.code[module]):
            yield from expand(tree)

    def home(self, module: Module, path: list[str]) -> Module | None:
        """The module that defines what `path` names in `module`, through any re-exports."""
        if path[0] not in ("crate", "super") and (*module, path[0]) not in self.code:
            return None
        for name in path:
            if name in ("crate", "super"):
                module = () if name == "crate" else module[:-1]
            elif (*module, name) in self.code:
                module = (*module, name)
            else:
                exported = next((other for other in self.imports(module) if other[-1] == name), None)
                return self.home(module, exported) if exported else module
        return module

    def circles(self) -> Iterator[str]:
        """A parent and its children are one unit, so only siblings count."""
        uses: dict[Module, set[Module]] = defaultdict(set)
        for module, code in self.code.items():
            inline = [path.split("::") for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", code)]
            for path in [*self.imports(module), *inline]:
                other = self.home(module, path) or ()
                depth = next((depth for depth, (a, b) in enumerate(zip(module, other), 1) if a != b), 0)
                if depth:
                    uses[module[:depth]].add(other[:depth])
        try:
            TopologicalSorter(uses).prepare()
        except CycleError as error:
            yield "a circle of imports: " + " <- ".join("::".join(module) for module in error.args[1])

    def crowded_types(self) -> Iterator[str]:
        blocks = Counter(re.findall(r"\nimpl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{", "".join(self.code.values())))
        yield from (f"{name} has {count} impl blocks" for name, count in blocks.items() if count > MOST_IMPL_BLOCKS)


def main() -> int:
    faults = []
    for source in sorted(Path(__file__).parents[1].glob("crates/*/src")):
        crate = Crate(source)
        faults += [f"{source.parent.name}: {fault}" for fault in [*crate.circles(), *crate.crowded_types()]]
    print("\n".join(faults) or "No circle of imports, and no crowded type")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
