"""Check every backward pass against finite differences."""

import argparse
from dataclasses import asdict
from typing import Any

from minigcn.arrays import to_device
from minigcn.cli import options
from minigcn.cli.output import columns
from minigcn.experiments.checks import run_checks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=options.whole(0, 2**63), default=0, metavar="N")
    options.add_device(parser)


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    reports = run_checks(args.seed, lambda x: to_device(x, args.device))
    rows = [("", "", "compared", "largest relative error")]
    for name, report in reports.items():
        found = report.rows.values()
        error = max((row.relative_error or 0 for row in found), default=0)
        compared = str(sum(row.compared for row in found))
        verdict = "ok" if report.ok else "FAILED" if report.failed else "INCONCLUSIVE"
        rows.append((name, verdict, compared, f"{error:.0e}"))
    failures = [f"{name}\n{report}" for name, report in reports.items() if not report.ok]
    verdict = f"{len(reports) - len(failures)} of {len(reports)} checks pass"
    checks = {name: {"ok": report.ok} | asdict(report) for name, report in reports.items()}
    return {"ok": not failures, "checks": checks}, "\n\n".join([columns(rows), *failures, verdict])
