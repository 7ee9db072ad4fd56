"""Time normfit and its peers as whole processes, in turn, and print a Markdown table. Linux and macOS."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
NORMFIT = Path(sys.executable).with_name("normfit")
LONG_SECONDS = 8  # a process slower than this runs once
# Run by a bare interpreter, since a child's peak memory starts from its parent's.
MEASURE = """import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=open(sys.argv[1], "wb"), stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024), status)"""


def peer_python(work):
    python = work / "peers" / "bin" / "python"
    if not (work / "peers" / "ready").exists():
        venv.create(work / "peers", with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "peers" / "requirements.txt"], check=True)
        (work / "peers" / "ready").touch()
    return python


def input_file(job, work, seed):
    import numpy as np

    ending = ".txt" if job.make.__name__ in ("sparse", "one_hot") else ".csv"
    path = work / ("-".join(map(str, [job.make.__name__, *job.shape, *job.options, seed])) + ending)
    if not path.exists():
        job.make(work / "draft", np.random.default_rng(seed), *job.shape, **job.options)
        (work / "draft").rename(path)
    return path


def commands(job, path, work, python):
    """From each program's title to its command line; normfit comes first."""
    from jobs import LIBLINEAR

    fit, lines = [python, HERE / "peers" / "fit.py"], {"normfit": [NORMFIT, *job.arguments.split(), path, "--json"]}
    if job.name == "predict":
        subprocess.run([NORMFIT, "regress", path, "--save", work / "model.json"], check=True, capture_output=True)
        subprocess.run([*fit, "save_regression", path, work / "model.joblib"], check=True)
        ours, theirs = [NORMFIT, "predict", work / "model.json", path], [*fit, "predict", path, work / "model.joblib"]
        return {"normfit": ours, "scikit-learn": theirs}
    for title, peer in job.peers.items():
        script, *arguments = peer.split()
        if script.endswith(".R"):
            lines[title] = ["Rscript", HERE / "peers" / script, path, *arguments]
        elif peer.startswith("--"):
            lines[title] = [*lines["normfit"], *peer.split()]
        elif peer.split()[0].endswith(".py"):
            lines[title] = [python, HERE / "peers" / peer.split()[0], *peer.split()[1:], path]
        elif peer == LIBLINEAR:
            lines[title] = [LIBLINEAR, "-q", "-s", "3", "-B", "1", "-c", str(job.penalty), path, "/dev/stdout"]
        else:
            lines[title] = [*fit, peer.split()[0], path, *peer.split()[1:]]
    return {title: line for title, line in lines.items() if shutil.which(line[0])}


def answer_of(title, text):
    """Every program's output as the weights and intercept that peers/score.py takes."""
    if title == "LIBLINEAR":
        lines = text.splitlines()
        sign = float(next(line for line in lines if line.startswith("label")).split()[1])
        weights = [sign * float(line) for line in lines[lines.index("w") + 1 :]]
        return {"weights": weights[:-1], "intercept": weights[-1]}
    answer = json.loads(text)
    if title != "normfit":
        return answer
    if answer["weights"] is None:
        vectors = answer["support_vectors"]
        weights = [vector["alpha"] * int(vector["label"]) for vector in vectors]
        return {"weights": weights, "intercept": answer["intercept"], "support": [one["row"] - 1 for one in vectors]}
    names = sorted(answer["weights"], key=lambda name: name.startswith("group"))
    return {"weights": [answer["weights"][name] for name in names], "intercept": answer["intercept"]}


def excesses(job, path, work, python, outputs):
    """How far each program's objective is above the lowest, as a share of it."""
    if job.kind is None:
        return dict.fromkeys(outputs, "")
    (work / "answers.json").write_text(
        json.dumps([answer_of(title, out.read_text()) for title, out in outputs.items()])
    )
    score = [python, HERE / "peers" / "score.py", job.kind, path, str(job.penalty), work / "answers.json"]
    objectives = json.loads(subprocess.run(score, check=True, capture_output=True).stdout)
    shares = [value / min(objectives) - 1 for value in objectives]
    return {title: "0" if share < 1e-12 else f"{share:.0e}" for title, share in zip(outputs, shares, strict=True)}


def run_job(job, options, python):
    path = input_file(job, options.work, options.seed)
    lines = commands(job, path, options.work, python)
    if options.no_peers:
        lines = {"normfit": lines["normfit"]}
    outputs = {title: options.work / f"output-{place}" for place, title in enumerate(lines)}
    runs = {title: [] for title in lines}
    for _ in range(options.repeats + 1):  # the first round warms the caches
        for title, line in list(lines.items()):
            if len(runs[title]) == 1 and runs[title][0][0] > LONG_SECONDS:
                continue
            measured = subprocess.run([sys.executable, "-Sc", MEASURE, outputs[title], *line], capture_output=True)
            seconds, megabytes, status = map(float, measured.stdout.split())
            runs[title].append((seconds, megabytes))
            if status and title == "normfit":
                sys.exit(f"normfit failed on {job.name}")
            if status:
                print(f"{title} failed on {job.name} and is left out", file=sys.stderr)
                del lines[title], runs[title], outputs[title]
    times = {title: statistics.median(seconds for seconds, _ in done[1:] or done) for title, done in runs.items()}
    for title, excess in excesses(job, path, options.work, python, outputs).items():
        ratio = "" if title == "normfit" else f"{times[title] / times['normfit']:.1f}x"
        peak = max(megabytes for _, megabytes in runs[title][1:] or runs[title])
        cells = [job.title * (title == "normfit"), title, f"{times[title]:.2f}", f"{peak:,.0f}", ratio, excess]
        print("| " + " | ".join(cells) + " |", flush=True)


def main():
    from jobs import JOBS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"default: all of {' '.join(job.name for job in JOBS)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--work", type=Path, default=HERE / ".work", help="for the inputs and the peers' environment")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    python = peer_python(options.work)
    print(f"{os.cpu_count()} cores, seed {options.seed}, {time.strftime('%Y-%m-%d')}\n")
    print("| job | program | seconds | peak MB | its time / ours | above the optimum |\n|---|---|--:|--:|--:|--:|")
    for job in JOBS:
        if job.name in options.jobs or not options.jobs:
            run_job(job, options, python)


if __name__ == "__main__":
    main()
