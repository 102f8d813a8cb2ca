"""Commands that search synthetic galleries."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from irislatch.cli.options import AsJson, BundleName, Html, Scheduler, Seed
from irislatch.cli.output import progress_bars, report, table
from irislatch.cli.setup import load_settings
from irislatch.cli.synthetic import Model, model_of
from irislatch.core.errors import IrisError


def stress(
    sizes: Annotated[str, typer.Option(help="People, as 1000,1e6.")] = "1000,10000,100000",
    environments: Annotated[str, typer.Option(help="Of calibrated,A,B,C,D.")] = "calibrated",
    eyes: Annotated[int, typer.Option(min=1, max=2, help="Enrolled for each person.")] = 1,
    templates: Annotated[int, typer.Option(min=1, max=32, help="For each eye.")] = 1,
    probes: Annotated[int, typer.Option(min=1, max=10**6, help="Mates, and strangers.")] = 1000,
    max_latency: Annotated[float, typer.Option(min=0, help="Budget: ms at p99.")] = 100,
    max_fnir: Annotated[float, typer.Option(min=0, max=1, help="Budget: missed people.")] = 0.1,
    max_fpir: Annotated[float, typer.Option(min=0, max=1, help="Budget: strangers in.")] = 1e-3,
    scratch_store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also fill this new store, and time it.")
    ] = None,
    bundle: BundleName = None,
    model: Model = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Find how large a gallery this device can search, with nobody's biometrics."""
    from irislatch.core.gpu import choose_backend
    from irislatch.core.parallel import spread_over
    from irislatch.evaluation.stress import sweep
    from irislatch.evaluation.stress.cost import require_memory
    from irislatch.evaluation.stress.scenario import Scenario
    from irislatch.evaluation.stress.scratch_store import require_new, time_store
    from irislatch.inference.bundle import Bundle
    from irislatch.synthetic.population import CALIBRATED, population

    settings = load_settings(bundle=bundle)
    counts = _parse_sizes(sizes)
    chosen = Bundle.load(settings.bundle or "default")
    backend = choose_backend(settings.backend)
    names = [
        name.strip().upper().replace("CALIBRATED", CALIBRATED) for name in environments.split(",")
    ]
    model = model or model_of(settings)
    populations = {name: population(name, model, seed) for name in names}
    if CALIBRATED in populations:
        chosen.manifest.code.require_same(populations[CALIBRATED].format)
    codes = max(populations.values(), key=lambda each: each.format.bits)
    largest = Scenario(
        codes, counts[-1], eyes, templates, probes, chosen.manifest.calibration, backend
    )
    if scratch_store:
        require_new(scratch_store)
    if scratch_store or not scheduler:
        require_memory(largest)

    with spread_over(scheduler) as spread, progress_bars() as progress:
        results = list(sweep.sweep(largest, populations, counts, progress, spread))
        on_disk = None
        if scratch_store:
            stored = replace(largest, codes=population(CALIBRATED, model, seed))
            on_disk = time_store(scratch_store, stored, chosen, progress)
    budget = sweep.Budget(max_latency, max_fnir, max_fpir)
    rows = [each.row() for each in results]
    notes = list(sweep.notes(results, backend))
    if on_disk:
        notes.append(str(on_disk))
    notes.append(sweep.verdict(results, budget))
    data = {
        "backend": backend,
        "results": [each.to_json() for each in results],
        "store": on_disk,
        "largest_gallery": sweep.largest_galleries(results, budget),
    }
    report(as_json, data, "\n\n".join([table(sweep.HEADER, rows), *notes]))
    if html:
        from irislatch.evaluation.reports.stress import write_report

        write_report(html, results, budget, notes)


def compare_indexes(
    subjects: Annotated[int, typer.Option(min=50, max=100_000, help="Five codes each.")] = 10_000,
    probes: Annotated[int, typer.Option(min=1, help="Subjects to search for.")] = 1000,
    seed: Seed = 0,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Repeat the synthetic IrisCode paper's experiment on iris indexes."""
    from irislatch.core.parallel import on_all_cores
    from irislatch.evaluation.stress.code_fit import simulate
    from irislatch.evaluation.stress.index_comparison import compare_indexes
    from irislatch.synthetic.paper_codes import ENVIRONMENTS, PaperCodes

    with progress_bars() as progress:
        runs = on_all_cores(partial(compare_indexes, subjects, probes, seed), ENVIRONMENTS)
        results = [each for run in progress.track(runs, len(ENVIRONMENTS)) for each in run]
    header = ["Environment", "Method", "Hit rate", "Penetration", "Tau", "Published tau"]
    rows = [each.row() for each in results]
    report(as_json, {"results": results}, table(header, rows))
    if html:
        from irislatch.evaluation.reports.page import write_table_page
        from irislatch.evaluation.reports.plots import histograms

        plots = {}
        for name, environment in ENVIRONMENTS.items():
            scores = simulate(PaperCodes(environment, seed), min(subjects, 500), 5)
            plots[f"Environment {name}"] = histograms(scores)
        write_table_page(html, "Iris indexes", header, rows, plots)


def _parse_sizes(text: str) -> list[int]:
    try:
        sizes = [float(each) for each in text.split(",")]
        if all(size.is_integer() and 1 <= size <= 1e10 for size in sizes):
            return sorted(set(map(int, sizes)))
    except ValueError:
        pass
    raise IrisError(f"--sizes takes whole numbers from 1 to 1e10 between commas, not {text!r}")
