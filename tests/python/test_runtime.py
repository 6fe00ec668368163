import itertools
import os
import platform
import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

import mercer
from mercer import KernelRidge
from mercer._base.runtime import use_resources
from mercer.kernels import RBF, Matern

PRELUDE = """
        import os, signal, threading, time
        import numpy as np
        import mercer
        from mercer.kernels import RBF

        def status(key):
            lines = open("/proc/self/status").read().splitlines()
            return next(int(line.split()[1]) for line in lines if line.startswith(key))

        def extra_megabytes(call):
            open("/proc/self/clear_refs", "w").write("5")
            before = status("VmRSS")
            call()
            return (status("VmHWM") - before) / 1000

        X = np.random.default_rng(0).normal(size=(1500, 4))
        model = mercer.KernelRidge(kernel=RBF())
"""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
needs_threads = pytest.mark.skipif(
    not mercer._core.config()["openmp"] or os.cpu_count() < 2, reason="needs two threads"
)


@pytest.mark.parametrize("targets", [1, 20])
def test_results_do_not_depend_on_the_threads(targets, rng):
    X, y = rng.normal(size=(1700, 4)), rng.normal(size=(1700, targets))
    models = [KernelRidge(kernel=RBF(), n_jobs=n).fit(X, y) for n in (1, 2, -1, None, 10**6)]
    for model in models[1:]:
        assert_array_equal(model.dual_coef_, models[0].dual_coef_)
        assert_array_equal(model.predict(X), models[0].predict(X))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("columns", "targets"), [(2401, 3), (3, 2401)])
def test_large_copies_are_shared_among_threads_and_change_nothing(columns, targets, order, rng):
    X = np.asarray(rng.normal(size=(301, columns)), order=order)
    y = np.asarray(rng.normal(size=(301, targets)), order=order)
    kernel = RBF(columns**0.5)
    one, two = (KernelRidge(kernel=kernel, n_jobs=n).fit(X, y).dual_coef_ for n in (1, 2))
    assert_array_equal(one, two)
    K = rbf_kernel(X, gamma=0.5 / columns)
    assert_allclose(two, np.linalg.solve(K + np.eye(301), y), atol=1e-10)


def test_more_threads_than_cores(run_python):
    code = PRELUDE + "        print(model.fit(X, X[:, 0]).dual_coef_.tobytes().hex())"
    assert run_python(code, OMP_NUM_THREADS="13") == run_python(code, OMP_NUM_THREADS="1")


@linux_only
@needs_threads
def test_small_calls_and_n_jobs_1_start_no_thread(run_python):
    # A call that wakes no thread cannot fight NumPy's spinning pool for a core.
    code = """
        before = status("Threads")
        model.set_params(n_jobs=1).fit(X, X[:, 0]).predict(X)
        model.set_params(n_jobs=2).predict(X[:100])
        serial = status("Threads")
        model.predict(np.tile(X, (3, 1)))
        print(serial - before, status("Threads") - before)
    """
    assert run_python(PRELUDE + code).split() == ["0", "1"]


def test_a_forked_child_can_fit(run_python):
    code = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        expected = model.set_params(n_jobs=2).fit(X, X[:, 0]).dual_coef_
        child = os.fork()
        signal.alarm(30)
        same = np.array_equal(model.fit(X, X[:, 0]).dual_coef_, expected)
        if child == 0:
            os._exit(0 if same else 1)
        print(same, os.waitpid(child, 0)[1])
    """
    assert run_python(PRELUDE + code).split() == ["True", "0"]


@pytest.mark.parametrize(
    "call",
    [
        "model.set_params(solver='cholesky').fit(big[:14000], big[:14000, 0])",
        "model.set_params(verbose=True, n_jobs=1).fit(big, big[:, 0])",
        "model.set_params(approximation='nystrom', n_components=6000).fit(big, big)",
        "model.set_params(approximation='random_features', n_components=6000).fit(big, big)",
        "mercer.KernelRegressor(loss='quantile').fit(big, big[:, 0])",
        "mercer.KernelClassifier(approximation='nystrom').fit(big, big[:, 0] > 0)",
        "mercer.KernelClassifier(loss='hinge').fit(big[:60000], np.arange(60000) % 20)",
        "mercer.KernelRidgeCV().fit(big[:8000], big[:8000, 0])",
        "mercer.GaussianProcess(max_tuning_samples=8000).fit(big[:8000], big[:8000, 0])",
        "mercer.GaussianProcess(optimize=False).fit(big[:2000], big[:2000]).predict(big, True)",
        "mercer.Nystrom(RBF(0.1), n_components=15000, centers='rpcholesky').fit(big)",
        "mercer.rkhs.spectrum(RBF(), big[:100_000], n_components=10)",
        "mercer.rkhs.greedy_design(RBF(), big[:100_000], 2000, 0.1)",
        "RBF().matvec(big, big, big[:, 0])",
        "mercer.Nystrom().fit(wide)",
        "mercer.RandomFeatures(RBF(), n_components=600).fit_transform(wide)",
    ],
)
@pytest.mark.slow
def test_ctrl_c_stops_a_call_within_a_second(call, run_python):
    code = f"""
        big = np.random.default_rng(1).normal(size=(600_000, 4))
        wide = np.broadcast_to(big[:2000, :1], (2000, 150_000))
        parameters = model.get_params(deep=False)
        before = model.fit(X, X[:, 0]).predict(X)
        sent = []

        def interrupt():
            sent.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.8, interrupt).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(time.monotonic() - sent[0])
        assert np.array_equal(model.predict(X), before)
        assert np.array_equal(model.set_params(**parameters).fit(X, X[:, 0]).predict(X), before)
    """
    assert float(run_python(PRELUDE + code)) < 1


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize("verbose", [False, True])
def test_python_may_exit_while_a_daemon_thread_fits(rows, verbose, run_python):
    code = f"""
        def fit_for_ever(points):
            while True:
                model.set_params(verbose={verbose}).fit(points, points[:, 0])

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.5)

        os.slow_exit = SlowExit()
        points = np.tile(X, (4, 1))[:{rows}]
        threading.Thread(target=fit_for_ever, args=[points], daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert run_python(PRELUDE + code).split() == ["done"]


def test_other_python_threads_run_during_a_call(rng):
    X = rng.normal(size=(15_000, 4))
    worker = threading.Thread(target=lambda: RBF().matvec(X, X, X[:, 0], n_jobs=1))
    worker.start()
    turns = 0
    while worker.is_alive():
        time.sleep(0.001)
        turns += 1
    assert turns > 20


def test_many_threads_may_share_a_model(data):
    X, y, Z = data
    model, results = KernelRidge(kernel=RBF()).fit(X, y), []
    many = np.tile(Z, (500, 1))
    threads = [
        threading.Thread(target=lambda: results.append(model.predict(many))) for _ in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(results, [model.predict(many)] * 8)


@pytest.mark.parametrize("kernel", [RBF(), "cosine"], ids=repr)
def test_a_fit_that_cannot_fit_is_refused(kernel):
    X = np.zeros((2_000_000, 1))
    with pytest.raises(MemoryError, match=r"2000000 rows.* needs (16|48) TB.* fewer"):
        KernelRidge(kernel=kernel, solver="cholesky").fit(X, X)


def test_max_memory_binds_every_route(rng):
    X, y = rng.normal(size=(1000, 2)), rng.normal(size=1000)
    with pytest.raises(MemoryError, match=r"needs 5\.\d+ MB of memory, but max_memory is 4 MB"):
        KernelRidge(solver="cholesky", max_memory=4e6).fit(X, y)
    with pytest.raises(MemoryError, match="An exact fit of 1000 rows needs"):
        KernelRidge(kernel=RBF(), max_memory=1e5).fit(X, y)
    with pytest.raises(MemoryError, match="state-space solver needs"):
        KernelRidge(kernel=Matern(columns=[0]), max_memory=5e4).fit(X, y)
    model = KernelRidge(max_memory=6e6).fit(X, y)
    with pytest.raises(MemoryError, match="result needs 8 MB"):
        model.predict(np.zeros((1_000_000, 2)))
    with pytest.raises(MemoryError, match="least-squares"):
        model.set_params(alpha=0, kernel=RBF()).fit(X, y)


@linux_only
def test_memory_is_one_triangle_to_fit_and_one_block_to_predict(run_python):
    code = """
        many = np.tile(X, (700, 1))
        model.set_params(n_jobs=2, solver="cholesky").fit(X[:100], X[:100, 0])
        print(extra_megabytes(lambda: model.predict(many)))
        print(extra_megabytes(lambda: model.fit(many[:4000], many[:4000, 0])))
    """
    predict, fit = map(float, run_python(PRELUDE + code).split())
    assert predict < 8.4 + 5  # the predictions themselves
    assert 64 < fit < 80  # the whole square is 128


@linux_only
@pytest.mark.parametrize("solver", ["cg", "cholesky"])
@pytest.mark.parametrize("approximation", ["nystrom", "random_features"])
@pytest.mark.slow
def test_an_approximate_fit_holds_neither_its_features_nor_a_copy_of_x(
    approximation, solver, run_python, tmp_path
):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).random((500_000, 40), dtype=np.float32))
    code = f"""
        X = np.load({str(tmp_path / "X.npy")!r}, mmap_mode="r")
        y = X.sum(axis=1)
        model.set_params(approximation={approximation!r}, solver={solver!r}, n_components=100)
        print(extra_megabytes(lambda: model.set_params(n_jobs=2).fit(X, y)))
    """
    assert float(run_python(PRELUDE + code)) < 20  # X is 80, and the features 400


@linux_only
@pytest.mark.parametrize(
    "call",
    [
        "mercer.KernelRidge(**options).fit",
        "mercer.KernelRidge(**options).partial_fit",
        "mercer.KernelRidgeCV([1, 2], length_scales=[1], **options).fit",
    ],
)
@pytest.mark.slow
def test_many_targets_on_few_features_are_copied_once(call, run_python):
    code = f"""
        X, Y = np.tile(X, (10, 1)), np.random.default_rng(1).normal(size=(15_000, 500))
        options = dict(approximation="random_features", n_components=32, n_jobs=2, max_memory=80e6)
        print(extra_megabytes(lambda: {call}(X, Y, np.arange(15_000.0))))
    """
    assert float(run_python(PRELUDE + code)) < 80  # Y is 60


@linux_only
@pytest.mark.parametrize(("alpha", "budget"), [(1e-3, 20), (1e-3, 45), (1e-3, 100), (1, 10)])
@pytest.mark.slow
def test_an_exact_fit_stays_within_max_memory(alpha, budget, run_python):
    code = f"""
        X = np.random.default_rng(0).normal(size=(6000, 6))
        model.set_params(alpha={alpha}, kernel=RBF(2), n_jobs=2).fit(X[:1000], X[:1000, 0])
        print(extra_megabytes(lambda: model.set_params(max_memory={budget}e6).fit(X, X[:, 0])))
    """
    assert float(run_python(PRELUDE + code)) < budget + 4  # the threads' blocks are not counted


@linux_only
@pytest.mark.parametrize(
    ("parameters", "shape", "most"),
    [
        ("loss='hinge', max_memory=40e6", (6000, 64), 44),  # a whole cache would be 288
        ("loss='hinge', alpha=1e-3, max_memory=15e6", (6000, 6), 19),
        ("approximation='nystrom', n_components=300", (200_000, 4), 60),  # the features are 480
    ],
)
@pytest.mark.slow
def test_a_classifier_stays_within_its_memory(parameters, shape, most, run_python):
    code = f"""
        X = np.random.default_rng(0).normal(size={shape})
        y = X[:, 0] * X[:, 1] + np.sin(1e3 * X[:, 2]) > 0
        model = mercer.KernelClassifier(n_jobs=2, {parameters}).fit(X[:1000], y[:1000])
        print(extra_megabytes(lambda: model.fit(X, y)), model.summary_.converged)
    """
    megabytes, converged = run_python(PRELUDE + code).split()
    assert float(megabytes) < most
    assert converged == "True"


def test_verbose_shows_a_bar_and_the_default_nothing(data, capfd):
    X, y, _ = data
    KernelRidge().fit(X, y).predict(X)
    assert capfd.readouterr() == ("", "")
    KernelRidge(verbose=True).fit(X, y)
    shown = capfd.readouterr().err
    assert "factoring" in shown
    assert "100%" in shown


def test_the_bar_moves_in_every_stage(monkeypatch, capfd):
    callbacks, clock = [], itertools.count(time.time() + 1)
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))  # a second between any two looks
    monkeypatch.setattr(mercer._core, "Resources", lambda *given: callbacks.append(given[2]))
    steps = list(itertools.product(("first", "second"), (0, 0.25, 0.5, 1)))
    with use_resources(None, None, np.True_):
        for step in steps:
            callbacks[0](*step)
    shown = capfd.readouterr().err
    assert [step for step in steps if f"{step[0]}: {step[1]:4.0%}" not in shown] == []


def test_verbose_takes_numpys_false(data, capfd):
    KernelRidge(verbose=np.False_).fit(*data[:2])
    assert capfd.readouterr() == ("", "")


def test_show_config_follows_the_environment(run_python):
    code = "import mercer; mercer.show_config()"
    shown = run_python(code, MERCER_ISA="baseline", OMP_NUM_THREADS="1")
    for words in (f"mercer {mercer.__version__}", "compiler: ", "set: baseline", "threads: 1"):
        assert words in shown
    assert "MERCER_ISA is 'avx1024'" in run_python(code, check=False, MERCER_ISA="avx1024")


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
@pytest.mark.parametrize(("cpu", "isa"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
@pytest.mark.slow
def test_older_processors_get_the_same_answers(cpu, isa, run_python, tmp_path):
    # Only the extension is loaded: importing scikit-learn under emulation takes a minute.
    load = f"""
        import importlib.util
        spec = importlib.util.spec_from_file_location("_core", {mercer._core.__file__!r})
        core = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(core)
    """
    emulator = ["qemu-x86_64", "-cpu", cpu]
    chosen = run_python(load + "    print(core.config()['isa'])", prefix=emulator, MERCER_ISA="")
    assert chosen.strip() == isa
    if subprocess.run([*emulator, sys.executable, "-c", "import numpy"], cwd=tmp_path).returncode:
        pytest.skip("NumPy itself does not run there; is OPENBLAS_CORETYPE set?")
    fit = """
        import numpy as np
        X = np.sin(np.arange(300.0)).reshape(100, 3)
        kernel = core.leaf("matern", [[1.0], [2.5]], None)
        kernel += core.leaf("periodic", [[1.0], [2.0]], None)
        resources = core.Resources(0, 0, None)
        model = core.fit_ridge(kernel, (X, X[:, 0], None), {}, resources)
        print(*model.predict(X, resources).ravel().tolist())
    """
    emulated = run_python(load + fit, prefix=emulator, MERCER_ISA="").split()
    native = run_python(load + fit).split()
    assert_allclose(np.array(emulated, float), np.array(native, float), atol=1e-12)
