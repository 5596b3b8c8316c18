"""The import-linter contract that keeps a package's inside private. pyproject.toml configures it."""

from importlinter import Contract, ContractCheck, fields, output


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


class PrivateInsides(Contract):
    """What lies in a package may be imported only from within that package. Others use its `__init__`.

    The folders directly under a root package are open to all, and so are those in `open_packages`.
    Unlike import-linter's `protected` contract, this needs no entry for each package, so a new one cannot escape it.
    """

    open_packages = fields.SetField(subfield=fields.StringField())

    def check(self, graph, verbose):
        violations = [
            (importer, imported)
            for imported in sorted(graph.modules)
            if "." in imported and not self._is_open(graph, imported)
            for importer in sorted(graph.find_modules_that_directly_import(imported))
            if not is_within(importer, imported.rpartition(".")[0])
        ]
        return ContractCheck(kept=not violations, metadata={"violations": violations})

    def _is_open(self, graph, module):
        return module in self.open_packages or (module.count(".") == 1 and bool(graph.find_children(module)))

    def render_broken_contract(self, check):
        for importer, imported in check.metadata["violations"]:
            output.print_error(
                f"{importer} imports {imported}; use {imported.rpartition('.')[0]}", bold=False
            )
