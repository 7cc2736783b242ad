"""Each sample, saved again in seeded mixes of the ways that people and programs save files."""

import csv
import gzip
import io
import json
import random
import re

import networkx as nx
import pytest

from gpuacs import InputError
from gpuacs.inputs import Inputs
from gpuacs.scenario.sources import as_scenario
from pipeline.study.model import read_study
from tests.datacenter.building import rack
from tests.formats.samples import DATACENTERS, WORKLOADS, digest, example

ROUNDS = 12
NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
DATE = re.compile(r"(20[0-9]{2})-([0-9]{2})-([0-9]{2})[T ]")
DATE_FORMS = (r"\1-\2-\3T", r"\1/\2/\3 ", r"\3.\2.\1 ", r"\3/\2/\1 ", r"\2/\3/\1 ")


def as_bytes(text, dice, encodings=("utf-8", "utf-8-sig", "utf-16", "utf-16-be")):
    text = text.rstrip("\n") + dice.choice(["", "\n", "\n\n  \n"])
    content = text.replace("\n", dice.choice(["\n", "\r\n", "\r"])).encode(dice.choice(encodings))
    return gzip.compress(content) if dice.random() < 0.2 else content


def as_table(text, dice):
    header, *rows = csv.reader(text.splitlines(), delimiter="|" if "|" in text else ",")
    separator, date = dice.choice(",;\t"), dice.choice(DATE_FORMS)
    has_commas = separator == ";" and dice.random() < 0.7

    def cell(value):
        is_number = NUMBER.fullmatch(value)
        value = value.replace(".", ",") if is_number and has_commas else DATE.sub(date, value)
        return f" {value} " if dice.random() < 0.1 else value

    spell = dice.choice([str, str.upper, lambda name: name.replace("_", " ").title() + " "])
    table = [[*map(spell, header), "Remark"], *([*map(cell, row), 'a "b"; ç,'] for row in rows)]
    order, empty = dice.sample(range(len(table[0])), len(table[0])), [""] * dice.randrange(2)
    table = [[row[place] for place in order] + empty for row in table]
    table.insert(dice.randrange(len(table) + 1), [""] * len(table[0]))
    above = dice.choice([[], [["Jobs, March 2024"], []], [["Exported:", "2024"], [""]]])
    saved = io.StringIO()
    quoting = dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(saved, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(
        above + table
    )
    return as_bytes(saved.getvalue(), dice, ("utf-8", "utf-8-sig", "utf-16", "cp1252"))


def as_json(text, dice):
    def shuffled(pairs):
        return dict(dice.sample(pairs, len(pairs)))

    data = json.loads(text, object_pairs_hook=shuffled)
    return as_bytes(json.dumps(data, indent=dice.choice([None, 2, "\t"])), dice)


def as_yaml(text, dice):
    lines = (line + dice.choice(["", "  ", "  # café", "\n"]) for line in text.splitlines())
    text = dice.choice(["", "---\n", "# Zoë's\n\n"]) + "\n".join(lines)
    return as_bytes(text, dice, ("utf-8", "utf-8-sig", "utf-16", "cp1252"))


def as_swf(text, dice):
    return as_bytes(re.sub(r"(?<=[0-9]) +", dice.choice([" ", "\t", "   "]), text), dice)


def resaved(text, dice):
    if text.startswith(("<", "graph")):
        return as_bytes(text, dice, ("utf-8", "utf-8-sig", "utf-16"))
    if text[0] in "[{;":
        return (as_swf if text[0] == ";" else as_json)(text, dice)
    return (as_yaml if re.match(r"\w+:", text) else as_table)(text, dice)


def site_hash(path):
    scenario = as_scenario({"datacenter.file": path})
    return Inputs.read([scenario]).hash_of(scenario)


GRAPHS = {
    "graphml": "\n".join(nx.generate_graphml(rack())),
    "gml": "\n".join(nx.generate_gml(rack())),
    "node_link": json.dumps(nx.node_link_data(rack(), edges="edges")),
}
STUDY = "name: s\nbase:\n  datacenter.k: 4\ngrid:\n  scheduler.queue: [fcfs, spf]\nrepetitions: 2\n"
SAMPLES = {
    **{name: (text, digest) for name, text in WORKLOADS.items()},
    **{f"{name} site": (text, site_hash) for name, text in (DATACENTERS | GRAPHS).items()},
    "scenario": ("seed: 7\n" + example("datacenters", "Kinds of server"), as_scenario),
    "study": (STUDY, lambda path: read_study(path, []).settings()),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_way_a_file_is_saved_changes_nothing(file, name):
    (text, read), dice = SAMPLES[name], random.Random(name)
    clean = read(file(text))
    for _ in range(ROUNDS):
        assert read(path := file(resaved(text, dice))) == clean, path


JUNK = [
    *"\n\0\t ,;|\"'{}[]:-#&*!<>=%.\\é",
    *("null", "true", "-1", "0", "1e999", "NaN", "9" * 30, "[]", "{}", '""', "1:30", "\\ud800"),
    *("2024-13-45", "9999-12-31 23:59:59", "_[1-2]", "Total", "1,234", "99999999999"),
]


def damaged(text, dice):
    """Words are swapped, lost or replaced, which reaches further into a reader than bytes do."""
    words = re.findall(r'"[^"\n]*"|[\w.]+|\W', text)
    for _ in range(dice.randint(1, 3)):
        place = dice.choice([at for at, word in enumerate(words) if word.strip()])
        words[place] = dice.choice([dice.choice(JUNK), dice.choice(JUNK), dice.choice(words), ""])
    content = "".join(words).encode()
    return content[: dice.randrange(len(content))] if dice.random() < 0.05 else content


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_cleanly_refused(file, name, rounds=60):
    (text, read), dice, refused = SAMPLES[name], random.Random(name), 0
    for _ in range(rounds):
        path = file(damaged(text, dice))
        try:
            read(path)
        except InputError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > rounds / 10


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("workload.arrival_window: 1:30", '"1:30" is not an amount'),
        ("workload.links: no", '"no" is not a link pattern'),
        ("seed: 1\nseed: 2", ':2: the key "seed" is given twice'),
        ("seed:\xa01\nworkload: {}", "A no-break space"),
    ],
)
def test_yamls_traps_are_errors(file, line, message):
    with pytest.raises(InputError, match=message):
        as_scenario(file(line))


def test_yamls_exponents_are_numbers_and_its_words_are_names(file):
    assert as_scenario(file("workload.requests: 1e3")).workload.requests == 1000
    names = "no", "1e3", "1:30"
    requests = [{"id": name, "runtime": 1, "containers": [{}]} for name in names]
    text = json.dumps({"requests": requests})
    assert digest(file(text.replace('"', ""))) == digest(file(text))
