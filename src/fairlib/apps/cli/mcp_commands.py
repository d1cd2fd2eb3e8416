"""The `fair mcp` commands. Each imports its work when it runs, so that help comes at once."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup


class _ServesByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_for_serve = not args or ":" in args[0] or (args[0][:1] == "-" and args[0] != "--help")
        return super().parse_args(ctx, ["serve", *args] if is_for_serve else args)


class _TakesACommandLine(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        has_separator = "--" in args
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Typer does not export the class for an unknown option
            if has_separator or not (option := getattr(error, "option_name", None)):
                raise
            ctx.fail(
                f"No such option: {option}. If it is the server's, put `--` before its command: "
                "fair mcp add NAME -- COMMAND..."
            )
            raise


app = typer.Typer(
    name="mcp",
    cls=_ServesByDefault,
    help="Use MCP servers, or serve tools to MCP clients. Without a command, it serves.",
    rich_markup_mode=None,
)
Name = Annotated[str, typer.Argument(help="The server's name.")]
File = Annotated[
    Path | None,
    typer.Option(help="A file of servers. Default: the settings, and this project's files."),
]


@app.command(cls=_TakesACommandLine)
def add(
    name: Name,
    target: Annotated[
        list[str], typer.Argument(metavar="URL | -- COMMAND...", help="Where the server is.")
    ],
    env: Annotated[
        list[str] | None,
        typer.Option("--env", "-e", metavar="NAME=VALUE", help="For a command. May be repeated."),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option("--header", "-H", metavar="'Name: value'", help="For a URL. May be repeated."),
    ] = None,
) -> None:
    """Add a server to .mcp.json. The values of --env and --header are stored privately."""
    from fairlib.apps.cli import mcp_client

    mcp_client.add(name, target, env or [], header or [])


@app.command()
def remove(name: Name) -> None:
    """Take a server out of .mcp.json, and delete its saved tokens and inputs."""
    from fairlib.apps.cli import mcp_client

    mcp_client.remove(name)


@app.command("list")
def list_servers(
    file: File = None,
    tools: Annotated[bool, typer.Option("--tools", help="Name the tools and prompts.")] = False,
) -> None:
    """Connect to each server, and show what it offers or why it fails."""
    from fairlib.apps.cli import mcp_client

    if not mcp_client.list_servers(file, tools):
        raise typer.Exit(1)


@app.command()
def login(name: Name, file: File = None) -> None:
    """Ask for a server's inputs, and sign in with the browser if it needs OAuth."""
    from fairlib.apps.cli import mcp_client

    mcp_client.login(name, file)


@app.command()
def logout(name: Name, file: File = None) -> None:
    """Delete a server's saved tokens and inputs."""
    from fairlib.apps.cli import mcp_client

    mcp_client.logout(name, file)


@app.command()
def serve(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="[package.module:name]",
            help="A tool, a list, a registry, an Agent or an MCPServer. Default: built-in tools.",
        ),
    ] = None,
    http: Annotated[bool, typer.Option("--http", help="Serve on a port, not on stdio.")] = False,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a token in FAIR_MCP_TOKEN.")
    ] = "127.0.0.1",
    port: int = 8765,
) -> None:
    """Serve tools to MCP clients."""
    from fairlib.apps.cli import mcp_server

    mcp_server.serve(target, http, host, port)
