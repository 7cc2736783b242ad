import pytest

from pipeline.cli.diagnosis import Driver, gpu_advice

READY = {"cupy-cuda12x": "14", "numba-cuda": "0.30"}


def test_without_a_gpu_it_tests_the_cpu_and_says_what_is_missing(cli):
    printed = cli("doctor", CUDA_VISIBLE_DEVICES="").stdout
    assert all(label in printed for label in ("Driver", "CuPy", "GPU compiler", "Cache"))
    assert "CPU test      passed" in printed
    assert "GPU test      not run" in printed


@pytest.mark.parametrize(
    ("driver", "packages", "advice"),
    [
        (None, READY, "install its driver"),
        (Driver((12, 4), []), READY, "CUDA_VISIBLE_DEVICES"),
        (Driver((11, 8), ["A"]), READY, "Update the NVIDIA driver"),
        (Driver((13, 0), ["A"]), {}, 'pip install ".[cuda13]"'),
        (Driver((12, 4), ["A"]), {"cupy-cuda12x": "14"}, 'pip install ".[cuda12]"'),
        (Driver((12, 4), ["A"]), {"cupy-cuda13x": "14"}, "pip uninstall cupy-cuda13x,"),
        (Driver((13, 0), ["A"]), READY | {"cupy-cuda13x": "14"}, "cupy-cuda12x cupy-cuda13x"),
    ],
)
def test_the_advice_fits_the_fault(driver, packages, advice):
    assert advice in gpu_advice(driver, packages)


def test_an_older_cupy_suits_a_newer_driver():
    assert gpu_advice(Driver((13, 0), ["A"]), READY) is None
