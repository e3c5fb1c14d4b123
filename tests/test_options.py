"""Where options come from, and what a wrong one does."""

import pytest
from checks import capture

import tape


@pytest.mark.parametrize(
    ("env", "flags", "winner"),
    [({}, [], "file"), ({"WARPTAPE_JOB": "env"}, [], "env"), ({"WARPTAPE_JOB": "env"}, ["--job", "flag"], "flag")],
)
def test_flags_override_variables_which_override_the_file(record, play, env, flags, winner):
    config = record.folder / "warptape.conf"
    config.write_text("# a comment\n\njob = file\n")
    run = record(*play("mark m"), options=[*flags, "--config", config], env=env | {"SLURM_JOB_ID": "scheduler"})
    assert run.stream.labels["job"] == winner


def test_a_switch_can_be_turned_off_again(record, play):
    config = record.folder / "warptape.conf"
    config.write_text("stacks = on\nall-calls = yes\nprofiler-range = true\n")
    env = {"WARPTAPE_CONFIG": config, "WARPTAPE_PROFILER_RANGE": "0"}
    run = record(*play("launch empty sync"), options=["--stacks=off"], env=env)
    assert capture(run) & {"stacks", "all_calls", "profiler_range"} == {"all_calls"}


@pytest.mark.parametrize(("env", "folder"), [({}, "warptape-out"), ({"WARPTAPE_OUTPUT": "named"}, "named")])
def test_the_output_without_a_flag(record, play, env, folder):
    run = record.spawn(record.program, "record", "--", *play("mark m"), env=env, path=record.folder / folder).finish()
    assert run.count("mark") == 1


def test_the_ring_has_the_size_and_place_asked_for(record, play):
    folder = record.folder / "elsewhere"
    folder.mkdir()
    job = record.start(*play("mark m print ready wait"), options=["--ring-dir", folder, "--ring-size", "2M"])
    job.expect("ready")
    assert [ring.stat().st_size >> 20 for ring in folder.iterdir()] == [2]
    assert list(record.rings.iterdir()) == []
    assert (job.finish().count("mark"), list(folder.iterdir())) == (1, [])


@pytest.mark.parametrize(
    ("flags", "env", "named"),
    [
        (["--no-such-option"], {}, "no-such-option"),
        (["--graphs", "edges"], {}, "edges"),
        (["--max-size", "12parsecs"], {}, "12parsecs"),
        (["--max-size", "-1"], {}, "max-size"),
        (["--max-size", "99999999999999999999G"], {}, "max-size"),
        (["--telemetry", "soon"], {}, "soon"),
        (["--ring-size", "1"], {}, "ring-size"),
        (["--stacks=maybe"], {}, "maybe"),
        (["--config", "absent.conf"], {}, "absent.conf"),
        (["--config", "wrong.conf"], {}, "wrong.conf:2"),
        ([], {"WARPTAPE_MAX_AGE": "old"}, "WARPTAPE_MAX_AGE"),
    ],
)
def test_a_wrong_option_stops_record_before_the_job(record, play, flags, env, named):
    (record.folder / "wrong.conf").write_text("stacks = on\ncolour = blue\n")
    run = record(*play("print ran"), options=flags, env=env)
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.startswith("warptape: ")
    assert named in run.stderr
    assert not run.path.exists()


@pytest.mark.parametrize("arguments", [[], ["--"], ["-o"]])
def test_record_needs_a_command(record, arguments):
    done = record.warptape("record", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr


def test_without_a_launcher_a_wrong_variable_leaves_the_job_unrecorded(record, play):
    path = record.folder / "run"
    env = record.injection(path) | {"WARPTAPE_MAX_SIZE": "plenty"}
    run = record.spawn(*play("push step launch empty pop sync print done"), env=env).finish()
    assert (run.returncode, run.stdout) == (0, "done\n")
    (message,) = run.stderr.splitlines()
    assert "WARPTAPE_MAX_SIZE" in message
    assert tape.read(path) == []


@pytest.mark.parametrize(("options", "lines"), [([], 5), (["-q"], 0)])
def test_the_summary_has_five_lines(record, play, options, lines):
    run = record(*play("launch empty sync print out"), options=options)
    assert (run.stdout, len(run.stderr.splitlines())) == ("out\n", lines)


@pytest.mark.standin
def test_cupti_can_be_named(record, play, build):
    cupti = build / "tests/standins/cupti/libcupti.so.13"
    run = record(*play("launch empty sync"), options=["--cupti", cupti], standins=["cuda", "nvml"])
    assert (run.count("kernel"), run.notes) == (1, [])


def test_a_cupti_that_is_already_loaded_comes_first(record, play, build):
    guest = build / "tests/programs/libguest_linked.so"
    run = record(*play(f"load {guest} launch empty sync"), options=["--cupti", record.folder / "absent.so"])
    assert (run.count("kernel"), run.notes) == (1, [])


def test_a_path_may_start_at_the_home_directory(record):
    done = record.warptape("record", "-q", "--output=~/tape", "true", env={"HOME": record.folder})
    assert (done.returncode, len(list((record.folder / "tape").rglob("*.wts")))) == (0, 1)
