"""Three generated tables, with the truth behind their partly empty column of labels."""

import io

import numpy as np
import pandas as pd


def customers(n=120):
    """Numbers, a category, a date and a code with leading zeros."""
    rng = np.random.default_rng(0)
    left = np.arange(n) % 2
    table = {
        "customer": [f"{each:05}" for each in rng.permutation(9 * n)[:n]],
        "income": (rng.normal(900 + 700 * left, 200)).round(2),
        "change": rng.normal(2 * left - 1, 0.7).round(1),
        "visits": rng.poisson(4, n),
        "city": rng.choice(["Zürich", "São Paulo", "Washington, D.C.", "Malmö"], n),
        "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
    }
    return _partly_labeled(table, "churn", np.array(["No", "Yes"])[left])


def tickets(n=120):
    """Free text with quotes, separators and line breaks, and the labels first."""
    rng = np.random.default_rng(1)
    topics = {
        "billing": ["invoice", "refund", "€20", "charged", "card", "price;"],
        "None": ["thanks", "hello,", "café", "nice", '"great"', "bye"],
        "technical": ["crash", "error\n", "login", "slow", "reset", "won't"],
    }
    truth = np.resize(list(topics), n)
    texts = [" ".join([*rng.choice(topics[each], 5), *rng.choice(["the", "my", "is"], 3)]) for each in truth]
    table, truth = _partly_labeled({"id": np.arange(n) + 1, "message": texts}, "topic", truth)
    return table[["topic", "id", "message"]], truth


def sensors(n=120):
    """Only numbers, with gaps, three decimals, thousands and a time; the classes are numbers too."""
    rng = np.random.default_rng(2)
    state = np.arange(n) % 2
    table = {
        "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 10**5, n), "min"),
        "pressure": rng.normal(1 + state, 0.2).round(3),
        "cycles": rng.integers(500, 1500, n) + 2000 * state,
        "drift": np.where(rng.random(n) < 0.1, np.nan, rng.normal(state, 0.3).round(4)),
    }
    return _partly_labeled(table, "state", state)


def _partly_labeled(columns, target, truth):
    labels = pd.Series(truth, dtype=object).where(np.arange(len(truth)) % 35 < 6, None)
    return pd.DataFrame(columns | {target: labels}), truth


SAMPLES = {"churn": customers, "topic": tickets, "state": sensors}


def given_labels(dataset):
    return [[*dataset.target.spellings.values(), None][code] for code in dataset.target.labels.codes]


def workbook(table, **options):
    table.to_excel(buffer := io.BytesIO(), index=False, **options)
    return buffer.getvalue()
