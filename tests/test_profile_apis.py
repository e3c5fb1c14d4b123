"""The profiling engines from Python, from warptape.testing and from gpufl: on the stand-ins, and on a real tape."""

import json
import re
from pathlib import Path

import gpufl_logs
import pytest
from profiles import INSTRUCTIONS
from test_reading import assert_typed

pytestmark = pytest.mark.standin
PLANTED = Path(__file__).resolve().parent / "recorded/profile-planted"
REPLAYABLE = {"STANDIN_REAL_MEMORY": 1}


def test_python_profiles_itself(python):
    run = python(
        """
        import driver, pytest, warptape
        with warptape.profile(kernel=["other"], metrics=["instructions", "duration_ns"], count=2, cache="cold") as made:
            with warptape.scope("step"):
                driver.launch("other", 3)
        first, second = made.tape.profile["other"].measurements
        print("found", made.missing, first.scope, first["instructions"], first.json["method"], second.json["cache"])
        with warptape.record(engines=["pc"], replay=False) as made:
            driver.launch("empty", 2)
        print("found", made.tape.profile["empty"].stalls)
        for options, message in [
            ({"engines": ["pc", "pm"]}, "cannot share a run.*`warptape profile --rerun`"),
            ({"rerun": True}, "cannot run itself again"),
            ({"metrics": ["a,b"]}, "not one name"),
        ]:
            with pytest.raises(warptape.errors.UsageError, match=message):
                warptape.profile(**options).start()
        with pytest.raises(TypeError, match="profile.. argument 'kernel' must be str or a list of str"):
            warptape.profile(kernel=[3])
        """,
        env=REPLAYABLE,
    )
    assert run.printed("found") == ["[] step 1.0 replay cold", "{'wait': 2}"]


def test_a_real_profile_is_typed_searchable_and_shown(warptape):
    tape = warptape.open(PLANTED)
    assert_typed(tape.report, warptape.tape.Report)
    kernel = tape.profile["strided"]
    assert (
        kernel["load_sectors"]
        == kernel["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"]
        == 32 * kernel["load_requests"]
    )
    assert [fault["rule"] for fault in kernel.faults] == ["uncoalesced_access"]
    executions = sum(each.get("counts", {}).get("executions", 0) for each in kernel.instructions)
    assert executions == kernel["instructions"] == kernel.counts["executions"]
    for shown in (tape, tape.profile, kernel):
        assert tape.profile["strided"].bottleneck.split(",")[0].replace("'", "&#x27;") in shown._repr_html_()
    with pytest.raises(LookupError, match="did you mean 'load_sectors'"):
        kernel["load_sector"]
    with pytest.raises(LookupError, match=r"those are .*healthy"):
        tape.profile["absent"]
    with pytest.raises(ValueError, match=r"fits \d kernels"):
        tape.profile["o"]
    with pytest.raises(LookupError, match="times alone"):
        warptape.open(PLANTED.with_name("findings-healthy")).profile  # noqa: B018


def test_tests_get_metrics_by_scope(testing, play, surroundings, tmp_path):
    script = "push all push a shape 2 1 1 32 1 1 0 launch other launch other pop push b launch empty pop pop sync"
    how = {"metrics": ["instructions"], "env": REPLAYABLE, "cache": testing.Cache(tmp_path / "cache")}
    assert not testing.run(*play(script), **how).cached.hit
    run = testing.run(*play(script), **how)
    assert run.cached.hit
    assert [run.scope(name).measurements.total(INSTRUCTIONS) for name in ("all", "a", "b")] == [6, 4, 2]
    assert run.scope("all").measurement("empty").grid == (2, 1, 1)
    assert run.measurements.tree("instructions") == (
        "all\n  a\n    other: instructions=2\n    other: instructions=2\n  b\n    empty: instructions=2"
    )
    with pytest.raises(AssertionError, match="expected one measurement of 'other' in all/a, found 2"):
        run.scope("a").measurement("other")
    with pytest.raises(ValueError, match="cannot be added up"):
        run.measurements.total("ipc")

    some = testing.run(*play(script), metrics="instructions", kernel="other", replay=False)
    assert some.scope("a").measurement()["instructions"] == 2
    with pytest.raises(AssertionError, match="would lack 1 of its launches"):
        some.scope("a").measurements.total("instructions")
    with pytest.raises(AssertionError, match="were not traced"):
        some.kernels  # noqa: B018
    whole = testing.run(*play(f"init {script}"), engines="scopes", metrics="instructions", counter_scope="a")
    assert whole.scope("a").counters["instructions"] == 4
    with pytest.raises(AssertionError, match="no counters were taken"):
        whole.scope("b").counters  # noqa: B018

    with pytest.raises(AssertionError, match="counters need permission"):
        testing.run(*play(script), **how | {"env": {"STANDIN_COUNTERS_ERROR": 35}})
    assert len([path for path in (tmp_path / "cache").iterdir() if path.is_dir()]) == 1


def test_a_test_waits_for_busy_counters(testing, play, surroundings, monkeypatch):
    pauses = []
    monkeypatch.setattr(testing._runs, "_pause", pauses.append)
    with pytest.raises(AssertionError, match="counters are in use"):
        testing.run(*play("launch empty sync"), metrics="instructions", env={"STANDIN_COUNTERS_ERROR": 26}, retries=2)
    assert pauses == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "env", "engine", "yielded", "record_type"),
    [
        ("", {}, "pc_sampling", ["pc_sampling"], "profile_sample_batch"),
        ("", {"STANDIN_COUNTERS_ERROR": 35}, "pc_sampling", [], None),
        (
            ",profiling_engine=Deep",
            {},
            "pc_sampling_with_sass",
            ["pc_sampling", "sass_metrics"],
            "profile_sample_batch",
        ),
        (
            ",enable_perf_scope=true",
            {"WARPTAPE_METRICS": "instructions"},
            "range_profiler",
            ["range_counters"],
            "perf_metric_event",
        ),
        (",config_file=c.json", {}, "pm_sampling", ["pm_sampling"], "pm_sample_batch"),
    ],
)
def test_gpufl_runs_its_engines(record, build, tmp_path, arguments, env, engine, yielded, record_type):
    config = {
        "profiling_engine": "PmSampling",
        "pm_sampling_metrics": ["sm_active_percent"],
        "pm_sampling_interval_us": 500,
    }
    (tmp_path / "c.json").write_text(json.dumps(config))
    script = f"init log_path=x{arguments} launch 1 window 0 0 scope step '' {{ launch 2 }} sleep 5 close sync shutdown"
    run = gpufl_logs.player(record, build)(script, env=REPLAYABLE | env | {"WARPTAPE_ENGINES": None})
    log = gpufl_logs.flat(tmp_path / "x", "scope")
    assert (log.records[0]["profiling_engine"], run.count("kernel")) == (f"nvidia.{engine}", 3)
    (capabilities,) = log.of("capture_capabilities")
    assert [each["feature"] for each in capabilities["capabilities"] if each["status"] == "collected"] == yielded
    assert bool(log.of("deep_window_event")[0]["engines"])
    if record_type:
        assert (record_type in log.types, run.stderr) == (True, "")
    else:
        assert (capabilities["selected_engine"], "need permission" in run.stderr) == ("nvidia.trace", True)
    assert {row["duration_ns"] for row in run.rows("pm_sample")} <= {500_000}


def test_gpufls_analyzer_reads_a_real_profile_back_from_logs(warptape, tmp_path, capsys):
    from warptape import gpufl

    tape = warptape.open(PLANTED)
    tape.export(f"{tmp_path}/logs/", "gpufl")
    session = gpufl.analyzer.GpuFlightSession(tmp_path / "logs")
    samples, strided = session.scopes, tape.profile["strided"]
    own = samples[samples.function_name.str.contains("strided")].groupby("metric_name").metric_value.sum()
    assert samples.sample_count.sum() == sum(kernel.json["samples"] for kernel in tape.profile) > 0
    assert own["smsp__sass_sectors_mem_global"] == strided.counts["global_sectors"]
    assert own["smsp__sass_inst_executed"] == strided.counts["executions"]
    (counters,) = session.perf[session.perf.name.str.contains("strided")].itertuples()
    assert counters.sm_throughput_pct == pytest.approx(strided["sm_throughput_percent"], abs=1e-4)
    assert counters.dram_read_bytes == strided["dram_read_bytes"]
    session.console = gpufl._console.PlainConsole()
    for method, shown, hidden in [
        (session.inspect_stalls, r"long_scoreboard \d+\.\d%.*strided", "Warp Eff"),
        (session.inspect_profile_samples, rf"{strided.counts['executions']} .* 100\.0% .*strided", "DRAM Read"),
        (session.inspect_perf_metrics, rf"{strided['sm_throughput_percent']:.1f}% .*strided", "Stalls"),
        (session.inspect_pm_sampling, "No PM samples: they come from the engine PmSampling", "Peak"),
    ]:
        method()
        printed = capsys.readouterr().out
        assert re.search(shown, printed) and hidden not in printed, printed
