"""The `heatlink` command. Heavy modules load only inside the commands that need them."""

import io
import sys

import typer

from heatlink.cli import analysis, data, factorize, lists, placements, service

app = typer.Typer(
    help="Live recommendations by biased heat conduction, and Boolean matrix factorization.",
    epilog="Commands find the service through HEATLINK_URL and HEATLINK_KEY.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _print_any_text() -> None:
    # A Windows console or pipe has an encoding that lacks most characters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


app.command()(service.serve)
app.command()(service.worker)
app.command("import")(data.import_file)
app.command()(data.link)
app.command()(data.links)
app.command()(data.kinds)
app.command()(lists.recommend)
app.command()(lists.together)
app.command()(lists.again)
app.command()(lists.audience)
app.add_typer(placements.app, name="placements")
app.command()(factorize.factorize)
app.command()(factorize.assign)
app.command()(analysis.evaluate)
app.command()(analysis.tune)
app.command()(data.datasets)
app.command()(data.jobs)
app.command()(data.export)
app.command()(service.backup)
app.command()(service.restore)
app.command("compile")(service.compile_kernels)
