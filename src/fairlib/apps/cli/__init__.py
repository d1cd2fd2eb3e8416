"""The `fair` command."""


def main() -> None:
    from fairlib.apps.cli import app  # not for those who want only one of its parts

    app.main()
