"""Asks `bawn policy` and `bawn why` what a set of options amounts to."""


def listing(bawn, *flags, **options):
    return bawn("policy", "--json", *flags, **options).check().json()


def values(policy, key):
    """What settings and flags put under a key, without the defaults."""
    return [rule["value"] for rule in policy["rules"]
            if rule["key"] == key and rule["layer"] != "default"]


def allows(bawn, verb, what, *flags, **options):
    result = bawn("why", *flags, verb, what, **options)
    assert result.returncode in (0, 1), result
    return result.returncode == 0


def refusal(bawn, *flags, **options):
    """The message of a run that must not start."""
    result = bawn.sh("echo started", *flags, **options).check(125)
    assert result.stdout == ""
    return result.stderr
