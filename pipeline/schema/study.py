"""The schema of a study: a sweep, or with `tune` a search."""

from gpuacs.results.metrics import REPORTED
from pipeline.schema import scenario
from pipeline.schema.scenario import ROOT, entries_below, is_heading, keyed, keys_below
from pipeline.schema.settings import SETTINGS
from pipeline.schema.values import (
    DIGITS,
    NAME,
    NULL,
    TEXT,
    TIME,
    TRUTH,
    Schema,
    alternatives,
    described,
    either,
    list_of,
    mapping,
    number,
    one_of,
    ref,
    text_like,
    whole,
)
from pipeline.study.model import KEYS, MAX_NAME, MAX_RUNS
from pipeline.tuning.goals import SERVERS
from pipeline.tuning.search import BESIDE, MAX_CONFIRM, MAX_TRIALS

VARIED = [key for key in SETTINGS if key != "seed"]  # repetitions vary that one
ITEM = r"\[[0-9]+\].*"

AMOUNT = {"type": ["number", "string"], "pattern": f"^[-+]?{DIGITS} *[A-Za-z/]*$"}
DOMAIN = either(
    list_of(AMOUNT, 2, 2),
    mapping({"low": AMOUNT, "high": AMOUNT, "step": AMOUNT, "log": TRUTH}, "low", "high"),
    mapping({"choice": list_of({}, 2)}, "choice"),
    mapping({"simplex": list_of(NAME, 2)}, "simplex"),
)


def varied(heading: Schema, patterns: dict[str, Schema]) -> Schema:
    heading["properties"].pop("seed", None)
    heading["patternProperties"] |= patterns
    return heading


def grid_heading(heading: str) -> Schema:
    key = "|".join([alternatives(keys_below(heading)), *entries_below(heading)])
    joined = f"^(?=.*,)(?:(?:{key})(?: *, *|$))+$"
    return varied(keyed(heading, "grid", list_of), {joined: {"type": ["array", "object"]}})


def grid_key(key: str) -> Schema:
    axis = list_of(ref(f"scenario.{key}"))
    forms = [axis, grid_heading(key)] if is_heading(key) else [axis]
    return described(SETTINGS[key].description, either(*forms))


def domain_of(value: Schema) -> Schema:
    parts = {"low": value, "high": value, "choice": {"items": value}}
    return {"allOf": [ref("domain")], "items": value, "properties": parts}


def search_heading(heading: str) -> Schema:
    items = f"^{alternatives(keys_below(heading))}{ITEM}$"
    return varied(keyed(heading, "search", domain_of), {items: ref("domain")})


def search_key(key: str) -> Schema:
    forms = [domain_of(ref(f"scenario.{key}"))]
    forms += [search_heading(key)] if is_heading(key) else []
    forms += [{"const": "simplex"}] if key == "scheduler.weights" else []
    return described(SETTINGS[key].description, either(*forms))


def optional(description: str, *forms: Schema) -> Schema:
    return described(description, either(*forms, NULL))


def by_name(names: Schema, value: Schema) -> Schema:
    return {"type": "object", "propertyNames": names, "additionalProperties": value}


def objective() -> Schema:
    searched = "|".join([f"{alternatives(VARIED)}(?:{ITEM})?", *entries_below(ROOT)])
    return either(ref("metric"), {"const": SERVERS}, text_like(f"^(?:{searched})$"))


def tune() -> Schema:
    aims = ref("objective"), list_of(ref("objective"), 0)
    limit = either(number(0, 10**18), TIME, text_like(f"^{DIGITS} *%$"))
    bounds = mapping({"min": limit, "max": limit}) | {"minProperties": 1}
    keys = {
        "search": described(
            "Scenario keys, each with [low, high], {low, high, step, log}, {choice: [...]}, "
            "{simplex: [...]} or, for scheduler.weights, simplex.",
            search_heading(ROOT) | {"minProperties": 1},
        ),
        "maximize": optional("Metrics, servers or searched keys to raise.", *aims),
        "minimize": optional("Metrics, servers or searched keys to lower.", *aims),
        "constraints": optional(
            "Metrics or servers, each with min, max or both.",
            by_name(either(ref("metric"), {"const": SERVERS}), bounds),
        ),
        "trials": optional("How many settings to try. Default: 100.", whole(1, MAX_TRIALS)),
        "batch": optional("How many trials run at once. Default: 10.", whole(1, MAX_TRIALS)),
        "confirm": optional("How many unseen seeds. Default: 10.", whole(1, MAX_CONFIRM)),
    }
    has_aim = either({"required": ["maximize"]}, {"required": ["minimize"]})
    return mapping(keys, "search") | has_aim


def published() -> Schema:
    values = by_name(TEXT, by_name(ref("metric"), number(0, 10**18)))
    keys = {
        "source": described("Where the values were published.", TEXT),
        "values": described("By configuration, and then by metric.", values),
    }
    return mapping(keys, *keys)


def schema() -> Schema:
    settings = ref("scenario")
    keys = {
        "name": optional("Default: the file's name.", NAME | {"maxLength": MAX_NAME}),
        "base": optional("A scenario: inline, a path or a shipped name.", settings, TEXT),
        "variants": optional("Named sets of settings.", by_name({}, either(settings, NULL))),
        "grid": optional(
            "Scenario keys, each with a list of values. Keys joined by commas share an axis.",
            grid_heading(ROOT),
        ),
        "tune": described("Makes the study a search, for gpuacs tune.", tune()),
        "repetitions": optional("How many seeds, from the base's. Default: 1.", whole(1, MAX_RUNS)),
        "time_limit": optional("Of the engine, in one run.", TIME),
        "exclude": optional("Configurations to leave out, by name or part.", list_of(NAME, 0)),
        "metric": optional("What the report ranks on.", ref("metric")),
        "baseline": optional("The configuration that differences are measured from.", NAME),
        "published": optional("Values that the report sets beside ours.", published()),
    }
    of_sweeps = [key for key in KEYS if key not in ("base", "tune", *BESIDE)]
    return {
        "title": "gpuacs study",
        **mapping(keys),
        "dependencies": {"tune": {"properties": dict.fromkeys(of_sweeps, False)}},
        "definitions": scenario.definitions()
        | {f"grid.{key}": grid_key(key) for key in VARIED}
        | {f"search.{key}": search_key(key) for key in VARIED}
        | {"domain": DOMAIN, "metric": one_of(REPORTED), "objective": objective()},
    }
