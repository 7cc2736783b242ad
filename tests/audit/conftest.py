import pytest

from gpuacs.audit.files import read
from tests.cases import container, fat_tree, link, pair, request, simulate


@pytest.fixture(scope="package")
def result():
    """Servers 0 and 1 hang from switch 16, and 2 and 3 from switch 17.

    shop fills servers 0 and 1, and the links between them, from 0 to 10; next does until 20.
    side has servers 2 and 3 from 2 until it is killed at 7, and huge is rejected at 3.
    """
    members = [
        container("web", pod="front", cpu=2, ram=["1GB", "8GB"], gpu=1),
        container("cache", pod="front", cpu=[1, 2]),
        container("db", cpu=4, ram="8GB"),
    ]
    links = [link("web", "db", ["2Mbps", "10Mbps"]), link("web", "cache", ["1Mbps", "5Mbps"])]
    requests = [
        request("shop", 0, 10, members, links, deadline=12),
        pair("side", 2, 5, "1Mbps", runtime=9, cpu=4),
        pair("huge", 3, 5, "1Mbps", cpu=9, deadline=9),
        pair("next", 10, 10, "10Mbps", cpu=4),
    ]
    power = {"idle": 100, "peak": 300, "empty": 10}
    datacenter = fat_tree(4, "10Mbps", cpu=4, ram="8GB", gpu=1, power=power)
    return simulate(datacenter, requests, placement="first_fit")


@pytest.fixture(scope="package")
def files(result, tmp_path_factory):
    result.save(folder := tmp_path_factory.mktemp("sound"))
    return read(folder)
