"""Adding up the runs of agents."""

from __future__ import annotations

import json
from collections.abc import Sequence

from bd.model.issue import PARENT, Key
from bd.model.runs import MOST_DEAR, Spending, Spent
from bd.store.index.view import View

_SUMS = """count(*), total(seconds), total(input_tokens), total(output_tokens), total(cost_usd),
    count(*) - count(cost_usd)"""
_DEAREST_FIRST = "ORDER BY total(cost_usd) DESC, total(seconds) DESC, 1"
_BY_ISSUE = f"""
SELECT id, {_SUMS} FROM runs CROSS JOIN issues USING (key) WHERE {{}} GROUP BY 1 {_DEAREST_FIRST}
"""
_BY_EPIC = f"""
WITH RECURSIVE above (key, ancestor) AS (
    SELECT key, key FROM runs WHERE {{0}}
    UNION SELECT key, target FROM above CROSS JOIN edges ON source = ancestor AND +kind = '{PARENT}'
) SELECT epic.id, {_SUMS} FROM above
CROSS JOIN issues epic ON epic.key = ancestor AND type = 'epic'
CROSS JOIN runs ON runs.key = above.key AND {{0}} GROUP BY 1 {_DEAREST_FIRST}
"""
_WITHIN = f"""
WITH RECURSIVE below (key) AS (
    SELECT ? UNION SELECT source FROM below CROSS JOIN edges ON target = key AND kind = '{PARENT}'
) SELECT {_SUMS} FROM below CROSS JOIN runs USING (key)
"""


def spent_within(view: View, key: Key) -> Spent:
    """On an issue and all that is below it."""
    return _spent(*view._index.rows(_WITHIN, [key])[0])


def spent_since(view: View, instant: int) -> Spent:
    return _spent(*view._index.rows(f"SELECT {_SUMS} FROM runs WHERE at >= ?", [instant])[0])


def spending_since(view: View, instant: int) -> Spending:
    return _spending(view, "at >= ?1", instant)


def spending_on(view: View, run_ids: Sequence[str]) -> Spending:
    return _spending(view, "run IN (SELECT value FROM json_each(?1))", json.dumps(run_ids))


def _spending(view: View, condition: str, parameter: object) -> Spending:
    def by_name(sql: str) -> dict[str, Spent]:
        rows = view._index.rows(sql.format(condition), [parameter])
        return {name: _spent(*sums) for name, *sums in rows}

    [total] = view._index.rows(f"SELECT {_SUMS} FROM runs WHERE {condition}", [parameter])
    by_issue, by_epic = by_name(_BY_ISSUE), by_name(_BY_EPIC)
    dearest = [name for sums in (by_issue, by_epic) for name in list(sums)[:MOST_DEAR]]
    titles = {name: view.issue(name)["title"] for name in dearest}
    return {"total": _spent(*total), "by_issue": by_issue, "by_epic": by_epic, "titles": titles}


def _spent(
    runs: int, seconds: float, tokens_in: float, tokens_out: float, cost: float, unknown: int
) -> Spent:
    return {
        "runs": runs,
        "seconds": round(seconds, 1),
        "input_tokens": int(tokens_in),
        "output_tokens": int(tokens_out),
        "cost_usd": round(cost, 6),
        "runs_without_cost": unknown,
    }
