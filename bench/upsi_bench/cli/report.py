"""`upsi report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from upsi_bench.base.errors import UsageError
from upsi_bench.cli import options
from upsi_bench.cli.output import print_json
from upsi_bench.model.record_files import record_paths
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.report.writer import write_report
from upsi_bench.tables.versus import is_versus


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write it; the first folder unless given.")] = None,
    as_json: options.Json = False,
) -> None:
    # A shard may have got no case, so one folder with records is enough.
    has_records = any(map(record_paths, folders))
    for folder in folders:
        if not (has_records and folder.is_dir()):
            raise UsageError(f"{folder} holds no records" if folder.is_dir() else f"there is no folder {folder}")
    out = out or folders[0]
    ResultFolder(out).check()
    if is_versus(out) and not any(map(out.samefile, folders)):
        raise UsageError(f"{out} holds a comparison of `upsi versus`: choose another --out")
    with ResultFolder(out).locked():
        path = write_report(folders, out).path
    if as_json:
        print_json({"report": str(path)})
    else:
        print(f"Report: {path}")
