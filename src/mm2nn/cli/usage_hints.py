"""Says what to type after the slips that newcomers make."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

from mm2nn.analyses.registry import analyses


class HintingGroup(TyperGroup):
    """Explains where a statement's keyword was typed as a command."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in analyses() and args[0] not in self.commands:
            ctx.fail(
                f"`{args[0]}` is a line in a model file. `mm2nn build MODEL` learns what it asks for, "
                "and `mm2nn score RESULT DATA` applies that to new data."
            )
        return super().resolve_command(ctx, args)


class HintingCommand(TyperCommand):
    """Explains where the shell has split a name or expanded a glob."""

    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if spare := super().parse_args(ctx, args):
            ctx.fail(
                f"There are too many names, from {spare[0]} on. Put quotation marks around a name with spaces, "
                'and around one that stands for several files, as in "runs/*.csv".'
            )
        return spare
