"""What the scenes of gpu/programs/faults.cu and with_torch_faults.py must show, on a GPU and in their stored tapes."""

# The scene, which is named after its rule, and a part of the finding's place.
PLANTED = {
    "input_starvation": ("scope", "step/load_batch"),
    "slow_host": ("scope", "step/bookkeeping"),
    "launch_bound": ("scope", "step"),
    "needless_sync": ("scope", "step"),
    "pageable_copies": ("scope", "step"),
    "tiny_copies": ("scope", "step"),
    "allocation_churn": ("scope", "step"),
    "memory_leak": ("scope", "step"),
    "small_grid": ("kernel", "work"),
    "low_occupancy": ("kernel", "hoard_shared"),
    "local_memory": ("kernel", "index_locally"),
    "outlier_step": ("scope", "step/checkpoint"),
    "torch-input_starvation": ("scope", "DataLoader"),
    "torch-launch_bound": ("file", "with_torch_faults.py"),
    "torch-needless_sync": ("operator", "aten::_local_scalar_dense"),
    "torch-memory_leak": ("message", "GPU memory"),
}
SCENES = [*PLANTED, "healthy", "healthy_graph", "healthy_copies", "torch-healthy", "torch-autotuning"]


def check_scene(scene, report, findings):
    """`findings` are those of the report that count."""
    tuned = sum(process.get("warm_up", {}).get("autotuned_kernels", 0) for process in report["processes"])
    assert tuned == (scene == "torch-autotuning")
    if scene not in PLANTED:
        assert findings == []
        return
    key, place = PLANTED[scene]
    assert [finding["rule"] for finding in findings[:1]] == [scene.removeprefix("torch-")]
    assert place in findings[0][key]
    if scene == "memory_leak":
        assert 36 * (4 << 20) <= findings[0]["bytes"] <= 40 * (4 << 20)
