"""`warptape metrics`, with NVIDIA's own CUPTI, which describes any chip without a GPU."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
CUPTI = ROOT / ".deps/nvidia/nvidia/cu13/lib/libcupti.so.13"


@pytest.fixture
def metrics(build, without_sanitizers):
    """CUPTI loads its parts with RTLD_DEEPBIND, which sanitizers refuse."""
    if not CUPTI.exists():
        pytest.skip("needs the CUPTI that scripts/setup installs")

    def run(*words, status=0):
        env = os.environ | {"WARPTAPE_CUPTI": str(CUPTI), "CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run([build / "warptape", "metrics", *words], env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else json.loads(done.stdout) if "--json" in words else done.stdout

    return run


def test_the_defaults_all_exist_on_hopper(metrics):
    listing = metrics("--chip", "gh100", "--json")
    table = re.findall(r'\{"(\w+)", "(\S+)", KERNEL', (ROOT / "src/config/metrics.c").read_text())
    assert [(each["key"], each["name"]) for each in listing["metrics"]] == table
    assert all(each["default"] and each["description"] for each in listing["metrics"])
    assert (listing["chip"], listing["engine"]) == ("GH100", "counters")
    assert listing["passes"] > 1


def test_names_are_described_and_words_are_searched(metrics):
    listing = metrics("--chip", "GA100", "--json", "l2_hit_percent,dram__bytes_read")
    rate, count = listing["metrics"]
    assert (rate["name"], rate["type"]) == ("lts__t_sector_hit_rate.pct", "ratio")
    assert (count["unit"], count["passes"], count["default"]) == ("byte", 1, False)
    assert ".pct" in rate["submetrics"]
    assert ".sum.per_second" in count["submetrics"]
    assert listing["passes"] >= rate["passes"]
    page = metrics("--chip", "GH100", "--top", "2", "BANK", "conflicts")
    assert re.findall(r"^  (\w+(?: = \S+)?)$", page, re.MULTILINE) == [
        "bank_conflicts = l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
        "l1tex__data_bank_conflicts_pipe_lsu",
    ]
    found = metrics("--chip", "GH100", "--engine", "sass", "--json", "sectors", "ideal")["metrics"]
    assert [each["name"] for each in found] == ["smsp__sass_sectors_mem_global_ideal"]


def test_mistakes_get_a_remedy(metrics):
    assert "nearest name is dram__bytes_read.sum\n" in metrics("--chip", "GH100", "dram__byte_read.summ", status=1)
    assert re.search("no GPU.*--chip.* AD102 ", metrics(status=1))
    assert "one of counters, scopes, pm and sass" in metrics("--engine", "pc", status=2)
    assert "cannot load CUPTI" in metrics("--cupti", "/absent/libcupti.so", status=1)
