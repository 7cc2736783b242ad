import gzip

import pytest

from gpuacs import InputError
from gpuacs.text import files, yaml12
from gpuacs.text.document import Document


def load(tmp_path, content, limit=files.MIB):
    path = tmp_path / "a.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Document.read(path, limit).load()


def test_scalars_follow_yaml_1_2(tmp_path):
    text = "[no, on, 010, 0o10, 1e3, 1:30, 2024-01-01, ~, True, '1', !!str 2]"
    assert load(tmp_path, text) == [
        "no",
        "on",
        10,
        8,
        1000,
        "1:30",
        "2024-01-01",
        None,
        True,
        "1",
        "2",
    ]


def test_anchors_and_merge_keys_work(tmp_path):
    text = "a: &small {cpu: 1, ram: 2}\nb: {cpu: 3, <<: *small}"
    assert load(tmp_path, text)["b"] == {"cpu": 3, "ram": 2}


def test_the_first_of_several_merged_mappings_counts(tmp_path):
    text = "a: &a {cpu: 1}\nb: &b {cpu: 2, ram: 2}\nc: {<<: [*a, *b], gpu: 3}"
    assert load(tmp_path, text)["c"] == {"cpu": 1, "ram": 2, "gpu": 3}


def test_an_alias_means_the_latest_anchor_of_its_name(tmp_path):
    assert load(tmp_path, "[&a [1], *a, &a [2], *a]") == [[1], [1], [2], [2]]


def test_written_text_stays_text():
    data = {
        "a": ["1e3", "010", "0o7", "089", "null", "", "no", "x: y", "=1+1", 1e-7, None],
        "7": {"b": "é\n"},
    }
    assert yaml12.load(yaml12.dump(data)) == data


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"---\n{text}\n...\n".encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, save):
    assert load(tmp_path, save("a:\n  b: é\n")) == {"a": {"b": "é"}}


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3", 'a.yaml:3: the key "a" is given twice'),
        ('{"a": 1,\n"a": 3}', 'a.yaml:2: the key "a" is given twice'),
        ("a:\n\tb: 1", "a.yaml:2: .*spaces, not tabs"),
        ("a: [1\nb: 2", "a.yaml:2: is not valid YAML.*from line 1"),
        ("a: 1\n---\nb: 2", "a.yaml:3: a second document"),
        ("a: !!python/object:os.system x", "a.yaml:1: the tag .* is not supported"),
        ("a: &a [*a]", "no anchor that ends before it"),
        pytest.param("[" * 500_000, "deeper than the limit of 32", id="deep"),
        pytest.param(CHAIN, "a.yaml:32: is nested deeper than the limit of 32", id="chain"),
        pytest.param(LAUGHS, "aliases repeat more than the limit", id="aliases"),
        ("a: 1\nb: \0", "a.yaml:2: holds a control character"),
        ("a: 1\nb: é".encode("cp1252"), "a.yaml:2: is not UTF-8"),
        ("a: 1\nb: 作业".encode("gbk"), "a.yaml:2: is not UTF-8"),
        pytest.param(gzip.compress(b"a: 1" * 99)[:-9], "damaged or cut short", id="cut"),
        pytest.param(gzip.compress(b" " * 9 * files.MIB), "limit of 1 MiB", id="large"),
    ],
)
def test_a_bad_document_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)


def test_a_comment_in_another_encoding_leaves_the_values_as_they_are(tmp_path):
    (path := tmp_path / "a.yaml").write_bytes("a: Zoë  ".encode() + "# café".encode("cp1252"))
    assert Document.read(path, files.MIB).load() == {"a": "Zoë"}
