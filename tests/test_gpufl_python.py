"""Scripts as gpufl's users write them, for 0.1.x and for later releases."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
IMPORTS = "import driver, json, os, sys, time, warnings; from warptape import gpufl\n"


@pytest.fixture
def script(python):
    """Runs a script with its imports, whose tape goes beside its logs."""

    def run(source, env=None, **how):
        body = "if True:\n" + source if source.startswith("\n") else source
        return python(
            IMPORTS + body,
            env={"WARPTAPE_OUTPUT": None, "WARPTAPE_ENGINES": "none", "MPLBACKEND": "agg"} | (env or {}),
            **how,
        )

    return run


@pytest.fixture
def gpufl(warptape):
    from warptape import gpufl

    return gpufl


def scope_counts(session):
    return {"/".join(row["path"]): (row["calls"], row["kernels"]) for row in session.tape.report["scopes"]}


def test_a_script_for_0_1_runs_and_reads_its_own_logs(script, gpufl, tmp_path):
    run = script("""
        assert gpufl.init("trainer", "logs/gfl_block", True, 20, 0, gpufl.BackendKind.Auto, True, False, False, True)
        with gpufl.Scope("epoch", "first"):
            for _ in range(3):
                with gpufl.Scope("data/step"):
                    driver.launch("empty", 4)
            driver.upload(driver.alloc(1 << 20), 1 << 20)
        driver.spin(30)
        gpufl.system_start("tail")
        driver.sync()
        time.sleep(0.1)
        gpufl.system_stop("tail")
        gpufl.shutdown()
        gpufl.shutdown()
        session = gpufl.analyzer.GpuFlightSession("logs")
        assert session.print_summary() is session.inspect_hotspots() is session.inspect_scopes() is None
        gpufl.report.TextReport(session, top_n=1).print()
        assert not {"pandas", "matplotlib", "torch"} & set(sys.modules)
    """)
    for line in ("Session Summary: trainer", r"Kernels: +13", r"1\. spin", r"2\. empty\n +Calls: +12", "HtoD"):
        assert re.search(line, run.stdout), run.stdout
    assert re.search(r"Top 1 Kernels by Total GPU Time\n=+\n.*\n +1 +1 +\d+\.\d\d ms .* spin\n\n", run.stdout)

    session = gpufl.analyzer.GpuFlightSession(tmp_path / "logs")
    kernels, events = session.kernels, session.scope_events
    assert kernels.user_scope.tolist() == ["epoch|data/step|empty"] * 12 + ["global|spin"]
    assert (kernels.end_ns - kernels.start_ns).equals(kernels.duration_ns)
    assert kernels.start_ns.between(session.session_start_ns, session.session_end_ns).all()
    assert set(kernels.grid) == {"(1,1,1)"} and kernels.has_details.all() and kernels.const_bytes.isna().all()
    assert kernels.filter(like="_occupancy").min(axis=1).equals(kernels.occupancy)
    assert kernels.stack_trace.str.contains("|ffi_call|", regex=False).all() and "(unknown)" not in run.stdout
    assert session.memcpy[["bytes", "copy_kind", "user_scope"]].values.tolist() == [[1 << 20, 1, "epoch"]]
    assert events[["name", "event_type", "depth", "tag"]].values.tolist() == [
        ["epoch", 0, 0, "first"],
        *[["data/step", edge, 1, ""] for edge in (0, 1)] * 3,
        ["epoch", 1, 0, "first"],
    ]
    assert session.device_metrics.used_mib.le(session.device_metrics.total_mib).all() and len(session.device_metrics)
    assert session.host_metrics.ram_used_mib.between(1, session.host_metrics.ram_total_mib).all()
    assert len(session.system) == len(session.device_metrics) + len(session.host_metrics)
    assert session.static_devices[0]["multi_processor_count"] > 0

    # The logs alone say the same as the tape.
    (tmp_path / "logs/gfl_block.tape").rename(tmp_path / "moved")
    imported = gpufl.analyzer.GpuFlightSession(tmp_path / "logs")
    same = ["session_id", "start_ns", "duration_ns", "name", "grid", "num_regs", "user_scope"]
    assert imported.tape.path != session.tape.path and imported.kernels[same].equals(kernels[same])
    assert imported.scope_events.equals(events)


def test_a_script_with_the_newer_names_runs(script, gpufl, tmp_path):
    script("""
        engine = gpufl.ProfilingEngine.Trace
        options = {"continuous_system_sampling": False, "pm_sampling_metrics": ["a", "b"], "log_layout": "session"}
        with gpufl.session(app_name="new", log_path="logs", profiling_engine=engine, **options) as ok:
            assert ok is True
            rounds = []
            for i in gpufl.Scope("bench", "math", repeat=3, warmup=2):
                rounds.append(i)
                driver.launch()
            assert rounds == [-2, -1, 0, 1, 2]
            for i in gpufl.Scope("left", repeat=5):
                break
            with gpufl.Scope("counted", repeat=7):
                pass
            again = gpufl.Scope("again")
            with again, again:
                driver.launch()
            tokens = gpufl.counter("tokens")
            assert tokens.valid() and not gpufl.counter("two words").valid()
            for amount in (5, 0, -1, 2**64 + 1):
                tokens.add(amount)
            gpufl.tick("tokens")
    """)
    session = gpufl.analyzer.GpuFlightSession(tmp_path / "logs", load_all_rotated=True)
    assert scope_counts(session) == {
        "bench_warmup": (1, 2),
        "bench": (1, 3),
        "left": (1, 0),
        "counted": (1, 0),
        "again": (1, 1),
        "again/again": (1, 1),
    }
    assert [row["value"] for row in session.tape["counter"] if row["name"] == "tokens"][-1] == 6
    begun = [row for row in gpufl.viz.read_events(tmp_path / "logs") if row.get("phase") == 0]
    assert [(row["repeat"], row["warmup"], row["tag"]) for row in begun if row["name"] == "bench"] == [(3, 2, "math")]
    assert [row["repeat"] for row in begun if row["name"] == "counted"] == [7]


def test_targeting_ends_the_loop_unless_it_is_disabled(script, gpufl, tmp_path):
    source = """
        batches = iter(range(9))
        with gpufl.targeting("hot", iters=3, warmup=2, engine=gpufl.ProfilingEngine.Trace, app_name="aim") as run:
            for batch in run.steps(batches):
                driver.launch()
            with run.step():
                driver.launch()
        print("left", len(list(batches)), run.measured)
    """
    assert script(source, env={"GPUFL_DISABLED": 1}).printed("left") == ["0 0"]
    assert not list(tmp_path.glob("aim*"))
    assert script(source).printed("left") == ["4 3"]
    session = gpufl.analyzer.GpuFlightSession(tmp_path, log_prefix="aim.log")
    assert scope_counts(session) == {"hot_warmup": (2, 2), "hot": (3, 3)} and len(session.kernels) == 6


def test_only_a_deep_window_is_traced_where_that_is_asked_for(script, gpufl, tmp_path):
    script("""
        gpufl.init("windows", deep_window_only=True)
        driver.launch("other", 3)
        driver.sync()
        assert not gpufl.deep_window_active()
        gpufl.deep_window(seconds=60)
        assert gpufl.deep_window_active()
        driver.launch("empty", 2)
        driver.sync()
        gpufl.deep_window_close()
        assert not gpufl.deep_window_active()
        driver.launch("other", 3)
    """)
    assert gpufl.analyzer.GpuFlightSession(tmp_path).kernels.name.tolist() == ["empty"] * 2


def test_a_pause_shows_in_the_summary_and_the_report(script, record, tmp_path):
    run = script(f"""
        import subprocess, warptape
        gpufl.init("trainer", "logs/gfl_block")
        driver.launch()
        warptape.flush()
        subprocess.run(["{record.program}", "ctl", "logs/gfl_block.tape", "pause"], check=True)
        gpufl.shutdown()
        session = gpufl.analyzer.GpuFlightSession("logs")
        session.print_summary()
        gpufl.report.TextReport(session).print()
    """)
    assert len(re.findall(r"Note: +process \d+ was not traced for .*: paused", run.stdout)) == 2


def test_only_given_arguments_override_variables_and_sessions_stay_apart(script, gpufl, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"profiling_engine": "SassMetrics"}))
    run = script("""
        def run(launches, *args, **kwargs):
            assert gpufl.init(*args, **kwargs)
            driver.launch("empty", launches)
            driver.sync()
            session = gpufl.analyzer.GpuFlightSession("logs", log_prefix="shared")
            print("id", session.session_id)
            session.inspect_pm_sampling()

        run(1, "a", "logs/shared", config_file="config.json")
        os.environ["GPUFL_PROFILING_ENGINE"] = "RangeProfiler"
        run(2, "b", "logs/shared", config_file="config.json")
        run(3, "c", "logs/shared", profiling_engine=gpufl.ProfilingEngine.PcSampling)
        options = gpufl.InitOptions()
        options.app_name, options.log_path = "d", "logs/shared"
        run(4, options)
    """)
    asked = re.findall(r"No PM samples: .* asked for (\w+)\.", run.stdout)
    assert asked == ["SassMetrics", "RangeProfiler", "PcSampling", "RangeProfiler"]
    opened = [gpufl.analyzer.GpuFlightSession(tmp_path / "logs", id, "shared") for id in [*run.printed("id"), None]]
    assert [(each.app_name, len(each.kernels)) for each in opened] == [*zip("abcdd", (1, 2, 3, 4, 4), strict=True)]
    with pytest.raises(LookupError, match=f"session_id 'nope'.*{opened[0].session_id}"):
        gpufl.analyzer.GpuFlightSession(tmp_path / "logs", "nope", "shared")
    with pytest.raises(LookupError, match="log_prefix 'other'"):
        gpufl.analyzer.GpuFlightSession(tmp_path / "logs", log_prefix="other")


def test_scopes_follow_tasks_also_under_a_launcher(script, gpufl, tmp_path):
    script(
        """
        import asyncio

        async def serve(name, launches):
            with gpufl.Scope(name):
                for _ in range(launches):
                    await asyncio.sleep(0)
                    driver.launch()

        async def main():
            await asyncio.gather(serve("a", 2), serve("b", 3))

        driver.launch("other")
        driver.sync()
        with gpufl.session("tasks"):
            asyncio.run(main())
        driver.launch("other")
        """,
        mode="record",
    )
    kernels = gpufl.analyzer.GpuFlightSession(tmp_path).kernels
    assert sorted(kernels.user_scope) == ["a|empty"] * 2 + ["b|empty"] * 3


@pytest.mark.standin
def test_without_a_gpu_scopes_and_the_host_are_recorded(script, gpufl, tmp_path):
    run = script(
        """
        assert gpufl.init("bare", sampling_auto_start=True, system_sample_rate_ms=10) is True
        with gpufl.Scope("load"):
            time.sleep(0.1)
        gpufl.shutdown()
        session = gpufl.analyzer.GpuFlightSession(".")
        session.inspect_hotspots()
        session.inspect_scopes()
        print(gpufl.report.generate_report("."))
        """,
        standins=(),
    )
    assert re.search(r"No kernels were recorded\.\n +Note: .*(GPU|driver|CUDA)", run.stdout), run.stdout
    for line in (r"\(No kernel data\)", r"\(No GPU samples\)", r"RAM Usage: +avg", r"1 +\d+\.\d\d ms .* load"):
        assert re.search(line, run.stdout), run.stdout
    assert "GPU Time  " not in run.stdout and "GPU Busy" not in run.stdout
    session = gpufl.analyzer.GpuFlightSession(tmp_path)
    assert session.kernels.duration_ms.empty and session.static_devices == [] and len(session.host_metrics) > 1
    gpufl.viz.init(tmp_path)
    figure = gpufl.viz.plot_combined_timeline(gpufl.viz.get_data())
    assert [text.get_text() for text in figure.axes[0].texts] == ["no GPU samples"]


def test_each_framework_s_submodule_attributes_kernels_while_it_is_attached(script, gpufl, tmp_path):
    frameworks = ["triton", "numba", "cupy", "jax", "torch"]
    script(f"""
        gpufl.init("lines")
        for name in {frameworks}:
            exec(f"from warptape.gpufl.{{name}} import attach, detach, profile")
            detach()
            attach()
            with profile(name):
                driver.launch()
            driver.launch()
            detach()
            driver.launch()
    """)
    kernels = gpufl.analyzer.GpuFlightSession(tmp_path).kernels
    assert kernels.user_scope.tolist() == [f"{at}|empty" for name in frameworks for at in (name, "global", "global")]
    assert kernels.source_file.notna().tolist() == [True, True, False] * len(frameworks)


def test_where_logs_go_and_where_they_cannot(script, tmp_path):
    run = script(
        """
        import warptape
        assert gpufl.__version__ == warptape.__version__
        assert gpufl.init("a", "~/logs/a")
        try:
            warptape.record().start()
        except RuntimeError as error:
            print("refused", error)
        gpufl.shutdown()
        assert gpufl.analyzer.GpuFlightSession("~/logs").app_name == "a"
        open("blocked.tape", "w").close()
        assert gpufl.init("blocked") is False
        """,
        env={"HOME": str(tmp_path / "home")},
    )
    assert (tmp_path / "home/logs/a.scope.log").exists() and not (tmp_path / "~").exists()
    assert run.printed("refused")[0].endswith("shut gpufl down")
    assert re.search("RuntimeWarning: gpufl.init: .*blocked.tape.*give a log_path", run.stderr)


def test_the_example_runs(python, tmp_path):
    run = python(ROOT / "examples/gpufl_script.py", env={"WARPTAPE_OUTPUT": None}, timeout=120)
    assert re.search(r"^ +10 .* step$", run.stdout, re.MULTILINE), run.stdout
    assert "Scope Summary" in (tmp_path / "gpufl-logs/report.txt").read_text()


def test_the_package_runs_on_every_python(script, each_python):
    script(
        """
        assert getattr(gpufl.ProfilingEngine, "None") is gpufl.ProfilingEngine.None_
        assert getattr(gpufl.BackendKind, "None") is gpufl.BackendKind.None_
        assert gpufl.init("off", profiling_engine=gpufl.ProfilingEngine.None_, enabled=False) is False
        assert all(getattr(gpufl, name) for name in dir(gpufl) if not name.startswith(("_", "TYPE")))
        """,
        interpreter=each_python,
    )


WRONG = {
    "gpufl.init(7)": (TypeError, "app_name"),
    "gpufl.init('a', 'b\\0')": (ValueError, "log_path"),
    "gpufl.init('a', __file__ + '/logs')": (ValueError, "log_path"),
    "gpufl.init('a', 'b', 'yes')": (TypeError, "sampling_auto_start"),
    "gpufl.init('a', 'b', True, 1.5)": (TypeError, "system_sample_rate_ms"),
    "gpufl.init('a', system_sample_rate_ms=-1)": (ValueError, "system_sample_rate_ms"),
    "gpufl.init('a', backend=gpufl.ProfilingEngine.Trace)": (TypeError, "backend"),
    "gpufl.init('a', profiling_engine='Fast')": (ValueError, "profiling_engine"),
    "gpufl.init('a', pm_sampling_metrics='one')": (TypeError, "pm_sampling_metrics"),
    "gpufl.init('a', sample_rate=1)": (TypeError, "sample_rate"),
    "options = gpufl.InitOptions(); options.app = 'a'; gpufl.init(options)": (TypeError, "'app'"),
    "gpufl.Scope(3)": (TypeError, "name"),
    "gpufl.Scope('a', repeat=-1)": (ValueError, "repeat"),
    "iter(gpufl.Scope('a'))": (TypeError, "repeat"),
    "gpufl.system_start(None)": (TypeError, "name"),
    "gpufl.deep_window(float('nan'))": (ValueError, "seconds"),
    "gpufl.tick('a', 0.5)": (TypeError, "n must"),
    "gpufl.targeting('a', iters='all').__enter__()": (TypeError, "iters"),
    "gpufl.torch.attach(max_stack_depth=-1)": (ValueError, "max_stack_depth"),
    "gpufl.torch.import_trace('absent.json')": (FileNotFoundError, "absent.json"),
    "gpufl.clean_logs()": (ValueError, "log_path"),
    "gpufl.clean_logs('logs', '../other')": (ValueError, "log_prefix"),
    "gpufl.analyzer.GpuFlightSession('absent')": (LookupError, "log_dir"),
    "gpufl.report.TextReport('logs')": (TypeError, "session"),
    "gpufl.viz.read_events('absent*')": (LookupError, "pattern"),
    "gpufl.viz.show()": (RuntimeError, "viz.init"),
    "sys.modules['pandas'] = None; gpufl.viz.read_df('logs')": (ImportError, "warptape[gpufl]"),
}


def test_wrong_arguments_are_named(script, tmp_path):
    run = script(f"""
        for statement in {list(WRONG)!r}:
            try:
                exec(statement)
                print("raised", json.dumps([[], "nothing"]))
            except Exception as error:
                print("raised", json.dumps([[kind.__name__ for kind in type(error).__mro__], str(error)]))
    """)
    for (statement, (kind, word)), line in zip(WRONG.items(), run.printed("raised"), strict=True):
        kinds, message = json.loads(line)
        assert kind.__name__ in kinds and word in message, (statement, message)
    assert not list(tmp_path.glob("[ab].*"))


def names_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


@pytest.mark.parametrize("layout", ["flat", "session"])
def test_clean_logs_deletes_its_own_and_nothing_else(script, gpufl, tmp_path, layout):
    out, other_session = tmp_path / "out", "app/00000000-0000-4000-8000-000000000000"
    kept = ["app2.device.log", "app.notes.log", "app.device.log.bak", "app/web/system.log", "app/x.device.log"]
    kept += [f"{other_session}/results.csv", "app.tape/notes.txt", "elsewhere/device.1.log.gz"]
    for name in kept:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text("keep\n")
    (out / "app/11111111-0000-4000-8000-000000000000").symlink_to(out / "elsewhere")
    before = names_in(out)
    run = script(
        """
        gpufl.init("app", "out/app.log")
        driver.launch()
        try:
            gpufl.clean_logs()
        except RuntimeError as error:
            print("refused", error)
        gpufl.analyzer.GpuFlightSession("out", log_prefix="app")
        print("running")
        input()
        gpufl.shutdown()
        print("planned", json.dumps(gpufl.clean_logs(dry_run=True)))
        """,
        env={"GPUFL_LOG_LAYOUT": layout},
        wait=False,
    )
    run.expect("running")
    assert "shutdown" in run.expect("refused")
    with pytest.raises(RuntimeError, match="another process"):
        gpufl.clean_logs(out / "app")
    run.proceed()
    assert run.finish().returncode == 0, run.stderr
    written = {str(out / name) for name in names_in(out) - before}
    assert any(name.endswith(".wts") for name in written) and set(json.loads(run.expect("planned"))) == written
    assert set(gpufl.clean_logs(out, "app")) == written and names_in(out) == before
    assert gpufl.clean_logs(out / "app") == gpufl.clean_logs(out) == []
