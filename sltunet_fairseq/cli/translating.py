import click


@click.command()
def translate() -> None: ...
