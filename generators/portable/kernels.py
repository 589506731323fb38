"""The row kernels of the stateful operators, in a language of statements."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mm2nn.generators.portable.spelling import unbracketed
from mm2nn.ir.row_kernels import called, operation, parse_kernel


@dataclass(frozen=True)
class Language:
    """Formats for the statements, with {} for each part; and for the functions and signs that differ from C's."""

    assign: str
    branch: tuple[str, str, str]  # its opening, what comes before the other branch, and its end
    loop: tuple[str, str]
    functions: Mapping[str, str]
    signs: Mapping[str, str] = field(default_factory=dict)
    number: Callable[[float], str] = repr
    variable: str = "{}"

    def variables(self, kernel: str) -> list[str]:
        return [self.variable.format(name) for name in parse_kernel(kernel)[1]]

    def print(self, kernel: str, k: str = "k", x: str = "x", s: str = "s") -> str:
        """A kernel's statements, on the arrays of these names."""
        return "\n".join(self._block(parse_kernel(kernel)[0], {"k": k, "x": x, "s": s}))

    def _block(self, nodes: Sequence[ast.stmt], arrays: Mapping[str, str]) -> Iterator[str]:
        def bare(node: ast.expr) -> str:
            return unbracketed(self._expression(node, arrays))

        def inner(body: Sequence[ast.stmt]) -> Iterator[str]:
            return (f"    {line}" for line in self._block(body, arrays))

        for node in nodes:
            match node:
                case ast.Assign([target], value):
                    yield self.assign.format(bare(target), bare(value))
                case ast.While(test, body):
                    yield from filter(None, [self.loop[0].format(bare(test)), *inner(body), self.loop[1]])
                case ast.If(test, body, otherwise):
                    other = [self.branch[1], *inner(otherwise)] if otherwise else []
                    yield from filter(None, [self.branch[0].format(bare(test)), *inner(body), *other, self.branch[2]])

    def _expression(self, node: ast.expr, arrays: Mapping[str, str]) -> str:
        if found := operation(node):
            sign = f" {self.signs.get(found[0], found[0])} "
            return f"({sign.join(self._expression(operand, arrays) for operand in found[1])})"
        match node:
            case ast.Name(name):
                return self.variable.format(name)
            case ast.Subscript(ast.Name(name), place):
                index = place.value if isinstance(place, ast.Constant) else self._expression(place, arrays)
                return f"{arrays[name]}[{index!s}]"
            case ast.Call(args=arguments):
                return self.functions[called(node)].format(
                    *(unbracketed(self._expression(one, arrays)) for one in arguments)
                )
        return self.number(float(ast.literal_eval(node)))
