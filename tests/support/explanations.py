"""Works out what `memplanctl explain` has to say, step by step and without its code."""

import csv
import io
import json

from programs import run


def json_from(*args, **options):
    done = run("memplanctl", *args, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def as_csv(rows, columns):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def bytes_needed(row, step):
    for gap in row.get("gaps", "").split():
        steps, _, window = gap.partition("@")
        if step in range(*map(int, steps.split("-"))):
            return len(range(*map(int, window.split(":")))) if window else 0
    return int(row["size"])


def live_by_step(rows):
    """{step: {id: bytes}}"""
    live = {}
    for row in rows:
        for step in range(int(row["lower"]), int(row["upper"])):
            if needed := bytes_needed(row, step):
                live.setdefault(step, {})[row["id"]] = needed
    return dict(sorted(live.items()))


def check_steps_and_shrink(explanation, rows, capacity=None):
    live = live_by_step(rows)

    def most_without(ids):
        sums = (sum(n for id, n in each.items() if id not in ids) for each in live.values())
        return max(sums, default=0)

    most = most_without(set())
    limit = max(most - 1, 0) if capacity is None else capacity
    assert explanation["most_live"] == most
    assert [(s["step"], s["bytes"], sorted(s["buffers"])) for s in explanation["steps"]] == [
        (step, sum(each.values()), sorted(each))
        for step, each in live.items()
        if sum(each.values()) > limit
    ]
    shrink = set(explanation["shrink"])
    assert len(shrink) == len(explanation["shrink"])
    assert explanation["most_live_without"] == most_without(shrink) <= limit
    assert [id for id in shrink if most_without(shrink - {id}) <= limit] == []


def check_levers(explanation, *args, **options):
    """Returns their peaks by their options."""
    peaks = {lever["options"]: lever["peak"] for lever in explanation["levers"]}
    assert peaks == {
        flags: json_from("plan", *args, *flags.split(), **options)["peak"] for flags in peaks
    }
    return peaks
