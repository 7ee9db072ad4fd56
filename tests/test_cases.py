"""Small worked examples, in cases/*.toml. Their answers come from algebra, statsmodels or a general QP solver.

run: arguments, or several run in turn    csv, files, encoding, stdin: the input    expect: fields of the JSON
warns, quiet: warning codes that must and must not come    says, error: words of the message    exit: the status
"""

import tomllib
from pathlib import Path

import pytest
from oracles import assert_matches

CASES = {
    f"{path.stem}/{name}": case
    for path in sorted((Path(__file__).parent / "cases").glob("*.toml"))
    for name, case in tomllib.loads(path.read_text("utf-8")).items()
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_worked_example(case, run, write):
    for name, content in {"in.csv": case.get("csv", ""), **case.get("files", {})}.items():
        write(content.encode(case.get("encoding", "utf-8")), name)
    *setup, last = [case["run"]] if isinstance(case["run"], str) else case["run"]
    for line in setup:
        assert run(line).status == 0
    done = run(f"{last} --json", Path(case["stdin"]).read_bytes() if "stdin" in case else None)
    for words in case.get("error", []) + case.get("says", []):
        assert words.lower() in done.err.lower()
    if "error" in case:
        assert (done.status, done.out) == (1, "")
        return
    assert done.status == case.get("exit", 0)
    assert_matches(done.json, case.get("expect", {}), case.get("tolerance", 1e-9), case.get("zero", 1e-9))
    codes = {warning["code"] for warning in done.json["warnings"]}
    assert codes >= set(case.get("warns", []))
    assert not codes & set(case.get("quiet", []))
