"""The command's entry point: lists the verbs and turns errors into messages and exit codes."""

import sys

import typer

from kubewright.cli import assets, importer, kubeconfig, lab, project, validate, verify
from kubewright.model.errors import KubewrightError

app = typer.Typer(
    help="Upstream Kubernetes on your own Linux hosts, as a Pulumi stack.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(project.new)
app.command()(validate.validate)
app.command()(validate.schema)
app.command("import")(importer.import_config)
app.command()(verify.verify)
app.command()(kubeconfig.kubeconfig)
app.add_typer(assets.app, name="assets")
app.add_typer(lab.app, name="lab")


def main() -> None:
    try:
        app()
    except KubewrightError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
