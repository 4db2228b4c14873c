"""The cache of executables: what comes back, what must miss, and what a bad folder or a damaged entry costs."""

import concurrent.futures
import functools
import os
import pickle
import stat
import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import jaxlib.version
import numpy as np
import pytest

import tracer
from tracer import errors
from tracer.execution import cache_folder, cache_key, disk_cache, xla_tuning

X = np.arange(8, dtype=np.float32)
A, B, C, D = (letter * 64 for letter in "abcd")
posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has no owners and modes")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HLO_TRACER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def compile_for(device, function=lambda x: 2 * x + 1, **options):
    sharding = device and jax.sharding.make_single_device_sharding(device)
    return jax.jit(function, **options).lower(jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=sharding)).compile()


@functools.cache
def program():
    return compile_for(None)


def is_hit(key="key", device=None):
    loaded = disk_cache.load(key, device)
    if loaded is not None:
        np.testing.assert_array_equal(loaded(X), 2 * X + 1)
    return loaded is not None


@pytest.fixture
def entry(folder):
    disk_cache.store("key", program(), None)
    assert is_hit()
    (path,) = folder.iterdir()
    return path


def run_python(script, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(tracer.__file__).parent.parent), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-W", "error", "-c", script]
    done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_loaded_executable_keeps_its_donation_its_text_and_its_account_of_memory():
    fresh = compile_for(None, donate_argnums=0)
    disk_cache.store("key", fresh, None)
    loaded, given = disk_cache.load("key", None), jnp.array(X)
    np.testing.assert_array_equal(loaded(given), 2 * X + 1)
    assert given.is_deleted() and "multiply" in loaded.as_text()
    assert loaded.memory_analysis().alias_size_in_bytes == X.nbytes


def test_an_executable_comes_back_on_its_own_device():
    first, _, third, _ = jax.devices("cpu")
    disk_cache.store("key", compile_for(third), third)
    assert disk_cache.load("key", third)(X).devices() == {third}
    assert not is_hit(device=first) and not is_hit()
    with jax.default_device(third):
        disk_cache.store("default", compile_for(None), None)
        assert disk_cache.load("default", None)(X).devices() == {third}
    assert not is_hit("default")


def test_an_executable_for_the_synchronous_twin_comes_back_on_the_twin():
    device = jax.devices("cpu")[1]
    twin = xla_tuning.synchronous_twin(device)
    disk_cache.store("key", compile_for(twin), device)
    assert is_hit(device=device) and disk_cache.load("key", device)(X).devices() == {twin}


def test_a_program_for_a_mesh_or_for_another_device_is_not_stored(folder, mesh):
    disk_cache.store("key", program(), jax.sharding.NamedSharding(mesh, jax.P()))
    disk_cache.store("key", program(), jax.devices("cpu")[2])
    assert not list(folder.iterdir())


def test_linear_algebra_runs_in_a_process_that_never_lowered_any():
    script = """if True:
        import jax, numpy as np
        from tracer.execution import disk_cache
        matrix = np.float32([[2, 1], [1, 2]])
        if loaded := disk_cache.load("key", None):
            print(np.round(np.asarray(loaded(matrix)), 4).tolist())
        else:
            disk_cache.store("key", jax.jit(jax.numpy.linalg.eigvalsh).lower(matrix).compile(), None)
    """
    assert [run_python(script), run_python(script)] == ["", "[1.0, 3.0]\n"]


def test_an_executable_from_the_cache_of_jax_never_becomes_a_broken_entry(tmp_path):
    script = """if True:
        import jax, numpy as np
        from tracer.execution import disk_cache
        x = np.float32([1, 2])
        for key in "fresh", "from jax":
            jax.clear_caches()
            disk_cache.store(key, jax.jit(lambda x: 2 * x + 1).lower(x).compile(), None)
            print((loaded := disk_cache.load(key, None)) and loaded(x).tolist())
    """
    variables = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    # JAX's own loads may log.
    fresh, from_jax = run_python(script, TF_CPP_MIN_LOG_LEVEL="3", **variables).splitlines()
    assert fresh == "[3.0, 5.0]" or sys.platform != "linux"
    assert {fresh, from_jax} <= {"[3.0, 5.0]", "None"}


def test_xla_is_silent_about_features_during_a_load_and_only_then(entry, capfd):
    store = cache_folder.open_folder()
    contents = store.read(entry.stem)
    if b",-xop," not in contents:
        pytest.skip("this is not a program for a recent x86 processor")
    store.write(entry.stem, contents := contents.replace(b",-xop,", b",+xop,"))
    assert is_hit() and capfd.readouterr() == ("", "")
    device = jax.devices("cpu")[0]
    disk_cache.serialize_executable.deserialize_and_load(*pickle.loads(contents)[-1], device.client, [device])
    assert "+xop" in capfd.readouterr().err


CHANGES = {
    "jax": lambda patch: patch.setattr(jax, "__version__", "0.0.1"),
    "jaxlib": lambda patch: patch.setattr(jaxlib.version, "__version__", "0.0.1"),
    "numpy": lambda patch: patch.setattr(np, "__version__", "0.0.1"),
    "python": lambda patch: patch.setattr(sys, "version", sys.version + "+"),
    "threads": lambda patch: patch.setattr(os, "sched_getaffinity", lambda _: range(999), raising=False),
    "flags": lambda patch: patch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_software_or_machine_misses(entry, change):
    with pytest.MonkeyPatch.context() as patch:
        CHANGES[change](patch)
        assert not is_hit()
    assert is_hit() and not is_hit("another key")


def test_a_setting_of_jax_misses_unless_the_tracer_overrides_it(entry):
    with jax.default_prng_impl("rbg"):
        assert disk_cache.load("key", None) is None
    with jax.enable_x64(True), jax.default_matmul_precision("bfloat16"), jax.log_compiles():
        assert disk_cache.load("key", None) is not None


def test_another_model_or_feature_of_the_processor_misses_but_another_clock_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_key, "_CPU_INFO", info := tmp_path / "cpuinfo")
    info.write_text(text := "model name\t: One\ncpu MHz\t\t: 2400\nflags\t\t: sse avx2\n")
    disk_cache.store("key", program(), None)
    for old, new, expected in ("One", "Two", False), (" avx2", "", False), ("2400", "800", True):
        info.write_text(text.replace(old, new))
        assert is_hit() == expected


def test_a_change_in_the_source_of_a_marked_library_misses(tmp_path, monkeypatch):
    def import_anew():
        time.sleep(0.02)  # the times of files come from a coarser clock
        monkeypatch.setattr(cache_key, "_IMPORT_TIME", time.time_ns())
        time.sleep(0.02)

    (source := tmp_path / "library" / "inner" / "gates.py").parent.mkdir(parents=True)
    source.write_text("angle = 1")
    monkeypatch.setattr(errors, "_library_folders", list(errors._library_folders))
    tracer.mark_library(str(tmp_path / "library" / "__init__.py"))
    import_anew()
    disk_cache.store("key", program(), None)
    assert is_hit()
    source.write_text("angle = 2")
    assert not is_hit()
    # This process still runs the old code, so what it compiles must not pass for the new code's.
    disk_cache.store("key", program(), None)
    import_anew()
    assert not is_hit()
    disk_cache.store("key", program(), None)
    assert is_hit()


def test_a_damaged_entry_is_dropped_and_can_be_stored_again(entry):
    whole = entry.read_bytes()
    places = [0, 31, 32, len(whole) - 1, *np.random.default_rng(0).integers(len(whole), size=8)]
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in places]
    for damaged in [*flipped, *(whole[:i] for i in places), whole + b"\0"]:
        entry.touch(0o600)
        entry.write_bytes(damaged)
        assert not is_hit() and not entry.exists()
    disk_cache.store("key", program(), None)
    assert is_hit()


def test_a_whole_entry_under_another_name_is_not_loaded(folder, entry):
    disk_cache.store("other", compile_for(None, lambda x: -x), None)
    (other,) = set(folder.iterdir()) - {entry}
    other.replace(entry)
    assert not is_hit()


def test_concurrent_writers_never_show_a_reader_half_an_entry(folder):
    store, versions = cache_folder.open_folder(), [bytes([i]) * (200_000 + i) for i in range(4)]

    def write_and_read(contents):
        for _ in range(30):
            store.write(A, contents)
            assert store.read(A) in versions

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_read, versions))
    assert len(list(folder.iterdir())) == 1


def test_concurrent_processes_that_evict_each_others_entries_get_right_results(folder):
    script = """if True:
        import jax, numpy as np
        from tracer.execution import disk_cache
        x, hits = np.float32([1, 2]), 0
        programs = [jax.jit(lambda x: x + i).lower(x).compile() for i in range(5)]
        for i in list(range(5)) * 8:
            disk_cache.store(str(i), programs[i], None)
            if loaded := disk_cache.load(str(i), None):
                assert loaded(x).tolist() == [1 + i, 2 + i]
                hits += 1
        assert hits
    """
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(functools.partial(run_python, HLO_TRACER_CACHE_SIZE="25e3"), [script] * 2))
    sizes = [path.stat().st_size for path in folder.iterdir()]
    assert len(sizes) < 5 and sum(sizes) <= 25e3


@pytest.mark.parametrize("bound", ["size", "count"])
def test_the_least_recently_used_entries_go_first_and_other_files_never(folder, monkeypatch, bound):
    if bound == "size":
        monkeypatch.setenv("HLO_TRACER_CACHE_SIZE", "3500")
    else:
        monkeypatch.setattr(cache_folder, "_MOST_ENTRIES", 3)
    store = cache_folder.open_folder()
    for name in "notes.txt", f"{D}.xla.killed.partial":
        (folder / name).write_bytes(bytes(1000))
        os.utime(folder / name, (0, 0))
    for moment, name in enumerate([A, B, C], 1):
        store.write(name, bytes(1000))
        os.utime(folder / f"{name}.xla", (moment, moment))
    store.read(A)
    store.write(D, bytes(1000))
    assert {path.name for path in folder.iterdir()} == {"notes.txt", f"{A}.xla", f"{C}.xla", f"{D}.xla"}


def test_a_program_with_large_constants_is_not_even_serialised(entry, monkeypatch):
    monkeypatch.setenv("HLO_TRACER_CACHE_SIZE", "1e5")
    table, serialised = np.arange(80_000, dtype=np.float32).reshape(-1, 8), []
    monkeypatch.setattr(disk_cache.serialize_executable, "serialize", serialised.append)
    large = tracer.code_hlo(lambda x: x * table, X).executable
    disk_cache.store("large", large.compiled, None)
    cache_folder.open_folder().write(A, bytes(100_000))
    assert not serialised and list(entry.parent.iterdir()) == [entry]


@pytest.mark.parametrize(
    "setting", [("HLO_TRACER_CACHE", "off"), ("HLO_TRACER_CACHE_SIZE", "0"), ("XLA_FLAGS", "--xla_dump_to=dump")]
)
def test_nothing_is_read_or_written_when_the_cache_is_off(entry, tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv(*setting)
    disk_cache.store("other", program(), None)
    assert not is_hit() and not is_hit("other")
    assert set(tmp_path.rglob("*")) == {entry.parent, entry}


def test_a_folder_that_cannot_be_made_costs_only_speed(tmp_path, monkeypatch, capfd):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HLO_TRACER_CACHE", str(tmp_path / "file" / "cache"))
    disk_cache.store("key", program(), None)
    assert not is_hit() and capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other cache folders")
def test_the_default_folder_is_private_whatever_the_umask(tmp_path, monkeypatch):
    monkeypatch.delenv("HLO_TRACER_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    umask = os.umask(0)
    try:
        disk_cache.store("key", program(), None)
    finally:
        os.umask(umask)
    (entry,) = (tmp_path / "hlo-tracer" / "executables").iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry, *entry.parents[:2])] == [0o600, 0o700, 0o700]


@posix_only
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_or_an_entry_that_others_can_write_is_ignored(folder, entry, mode):
    folder.chmod(mode)
    disk_cache.store("other", program(), None)
    assert not is_hit() and list(folder.iterdir()) == [entry]
    folder.chmod(0o700)
    entry.chmod(mode)
    assert not is_hit()


@posix_only
def test_the_folder_of_another_user_is_ignored(entry, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: entry.stat().st_uid + 1)
    assert not is_hit()
