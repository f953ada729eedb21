"""Reads the JSON answers of doctor, verify and check."""


def having(result, *statuses):
    """The results with one of these statuses, as a list for each id."""
    found = {}
    for item in result.json()["results"]:
        if item["status"] in statuses:
            found.setdefault(item["id"], []).append(item)
    return found


def problems(result):
    return having(result, "problem")


def tree(*roots):
    return sorted(path for root in roots for path in root.rglob("*"))
