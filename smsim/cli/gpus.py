"""`smsim gpus`."""

from typing import Annotated

from typer import Argument

from smsim.cli.options import Json, Settings, assignments
from smsim.cli.terminal import show, show_json
from smsim.errors import InputError


def gpus(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="A preset, or a machine file.")
    ] = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """List the machines, or show one's units and peak rates."""
    from smsim.machine import load_machine, preset_names
    from smsim.views.machines import machine_list, machine_report
    from smsim.views.records import machine_record

    if name is None and settings:
        raise InputError("--set needs a machine to change: smsim gpus NAME --set KEY=VALUE")
    if name is None:
        machines = [load_machine(preset) for preset in preset_names()]
        if json:
            show_json([machine_record(machine) for machine in machines])
        else:
            show(machine_list(machines))
        return
    machine = load_machine(name, assignments("--set", settings))
    if json:
        show_json(machine_record(machine))
    else:
        show(machine_report(machine))
