"""`gpuacs doctor`: describe and test this machine."""

import typer

from pipeline.cli import terminal


def doctor() -> None:
    """Describe this machine, and test the engine on its CPU and GPU.

    Exits with status 1 if a test fails, or if there is a GPU that cannot be used.
    """
    from gpuacs.backends.comparison import self_check
    from pipeline.cli import diagnosis

    def show(label: str, text: str) -> None:
        terminal.say(f"{label:<14}{text}")

    driver = diagnosis.find_driver()
    for label, text in diagnosis.inventory(driver).items():
        show(label, text)
    terminal.say()
    fault = diagnosis.cpu_test()
    show("CPU test", f"FAILED: {fault}" if fault else "passed: compiled, it equals plain Python")
    advice = diagnosis.gpu_advice(driver, diagnosis.installed(*diagnosis.CUPY_BUILDS, "numba-cuda"))
    if advice:
        show("GPU test", f"not run, so sweeps use CPU cores. {advice}")
        raise typer.Exit(int(bool(fault or (driver and driver.devices))))
    try:
        self_check()
    except Exception as error:  # drivers and compilers raise many kinds
        show("GPU test", f"FAILED: {error}. Reinstalling the cuda12 or cuda13 extra may mend it.")
        raise typer.Exit(1) from None
    show("GPU test", "passed: it equals the CPU, bit for bit")
    raise typer.Exit(int(bool(fault)))
