"""gpufl's Python interface on real frameworks."""

from gpu_checks import TIMEOUT_S, script

BESIDE_THE_LOGS = {"WARPTAPE_OUTPUT": None}


def test_a_pytorch_script_has_its_kernels_attributed(python, warptape, tmp_path):
    from warptape import gpufl

    script("torch", needs="torch")
    source = """
        import torch
        from warptape import gpufl

        model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU()).cuda()
        inputs = torch.randn(64, 512, device="cuda")
        assert gpufl.init("torch", "logs/gfl_block", True, 20, enable_kernel_details=True)
        assert gpufl.torch.watch(model) is model
        for _ in gpufl.Scope("train", repeat=5, warmup=2):
            with gpufl.torch.profile("forward"):
                loss = model(inputs).sum()
            loss.backward()
        gpufl.shutdown()
    """
    python(source, env=BESIDE_THE_LOGS, timeout=TIMEOUT_S)
    session = gpufl.analyzer.GpuFlightSession(tmp_path / "logs")
    kernels = session.kernels
    forward = kernels[kernels.user_scope.str.startswith("train|forward|")]
    assert len(forward) >= 5 * 3 and len(forward) % 5 == 0 and set(forward.source_line) == {11}
    assert forward.operator.str.startswith("aten::").all() and kernels.operator.notna().all()
    assert kernels.occupancy.between(0.01, 1).all() and len(session.device_metrics) > 1
    logged = [row for row in gpufl.viz.read_events(tmp_path / "logs") if row["type"] == "kernel_event"]
    assert len(logged) == len(kernels) and {row["external_kind"] for row in logged} == {4}
    assert f"Total Kernels:        {len(kernels)}\n" in gpufl.report.generate_report(tmp_path / "logs")


def test_a_cupy_script_has_its_kernels_attributed(python, warptape, tmp_path):
    from warptape import gpufl

    _, program = script("cupy", needs="cupy")
    source = """
        import runpy, sys
        from warptape import gpufl

        with gpufl.session("cupy"), gpufl.cupy.profile("all"):
            runpy.run_path(sys.argv[1])
    """
    python(source, program, env=BESIDE_THE_LOGS, timeout=TIMEOUT_S)
    kernels = gpufl.analyzer.GpuFlightSession(tmp_path).kernels.query("name == 'advance'")
    columns = ["user_scope", "grid", "block", "source_file"]
    assert kernels[columns].values.tolist() == [["all|advance", "(4,1,1)", "(256,1,1)", str(program)]] * 37
