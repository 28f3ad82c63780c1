import click


@click.group()
def client() -> None:
    """Print a client for tests in another language."""


@client.command()
def typescript() -> None:
    """Print one typed file, with fixtures for vitest and node:test.

    It has no dependencies. Keep it in your repository, and print it again after an upgrade.
    """
    from mock_computer.typescript.source import source

    click.echo(source().encode(), nl=False)
