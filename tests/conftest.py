"""Fixtures and options for every test. docs/testing.md describes them."""

import compileall
import contextlib
import os
import pickle
import shutil
import tempfile
from pathlib import Path

import hypothesis
import pytest

pytest.register_assert_rewrite("support")

from support import fork_server, isolation, native, round_trip  # noqa: E402
from support.gpu import has_gpu  # noqa: E402
from support.standin import StandIn  # noqa: E402

round_trip.install()

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

pytest_plugins = ["support.skips", "support.timing"]

SERVERS = pytest.StashKey[dict]()
SHARED_DIRECTORY = "CUBINET_TEST_DIRECTORY"  # one for a run, whatever processes take part


def pytest_addoption(parser):
    parser.addoption(
        "--sanitize", action="store_true", help="run only the isolated tests, under ASan and UBSan"
    )
    parser.addoption("--serve-on", type=int, help="internal: see support/isolation.py")


def pytest_configure(config):
    config.addinivalue_line("markers", "isolated: runs in a new process; implied by `standin`")
    config.addinivalue_line("markers", "unsanitized: --sanitize leaves it out")
    config.stash[SERVERS] = {}
    if config.option.serve_on is None and not hasattr(config, "workerinput"):
        directory = tempfile.TemporaryDirectory(prefix="cubinet-tests-")
        config.add_cleanup(directory.cleanup)
        os.environ[SHARED_DIRECTORY] = directory.name
        os.environ.setdefault(native.RUN, directory.name)
        os.environ.setdefault("CUBINET_CACHE_DIR", f"{directory.name}/cache")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin as NumPy starts
        if ccache := shutil.which("ccache"):
            os.environ.setdefault("CMAKE_C_COMPILER_LAUNCHER", ccache)
        # Under PYTHONDONTWRITEBYTECODE, each of the many builds would compile the tool again.
        compileall.compile_dir(native.ROOT / "aot", quiet=2)


def pytest_sessionfinish(session):
    for server in session.config.stash[SERVERS].values():
        server.close()


def is_isolated(item):
    return "standin" in item.fixturenames or item.get_closest_marker("isolated") is not None


def needs_gpu(item):
    return item.get_closest_marker("gpu") is not None


def pytest_collection_modifyitems(config, items):
    def suits(item):
        return is_isolated(item) and not (needs_gpu(item) or item.get_closest_marker("unsanitized"))

    if config.option.sanitize:
        config.hook.pytest_deselected(items=[item for item in items if not suits(item)])
        items[:] = filter(suits, items)


def pytest_runtest_setup(item):
    if needs_gpu(item) and item.config.option.serve_on is None and not has_gpu():
        pytest.skip("needs a real GPU")


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    if session.config.option.serve_on is None:
        return None
    session.config._tmp_path_factory.getbasetemp()  # or each fork would make it anew
    isolation.serve(session, session.config.option.serve_on)
    return True


def server_for(item):
    config = item.config
    servers, standin, sanitize = config.stash[SERVERS], not needs_gpu(item), config.option.sanitize
    if standin not in servers:
        built = native.build("standin", "producer", sanitize=sanitize)
        servers[standin] = isolation.Server(
            config,
            sorted({other.path for other in item.session.items if is_isolated(other)}),
            native.environment(built, standin=standin, sanitize=sanitize),
            Path(tempfile.mkdtemp(dir=os.environ[SHARED_DIRECTORY])),
        )
    return servers[standin]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    serving = item.config.option.serve_on is not None
    if serving or not is_isolated(item) or (needs_gpu(item) and not has_gpu()):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    try:
        reports = server_for(item).run(item)
    except AssertionError as broken_build:
        reports = [isolation.failure(item, str(broken_build))]
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.session._setupstate.teardown_exact(nextitem)  # what earlier tests here have set up
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.fixture(scope="session", autouse=True)
def forked_front_ends(pytestconfig):
    """Builds in this process start their front end from support/fork_server.py."""
    isolated = pytestconfig.option.serve_on is not None  # one test, and no later one to gain
    with contextlib.nullcontext() if isolated else fork_server.serving():
        yield


@pytest.fixture(scope="session")
def build_once(pytestconfig):
    """`build_once(name, make)` gives `make(directory)`, which runs once for all processes of a run.

    An isolated test sets up even its session fixtures anew, so it builds through this.
    """

    def make_unless_made(result, make):
        with native.building_in(result.parent):
            if not result.exists():
                work = Path(tempfile.mkdtemp(dir=result.parent))
                # NVRTC starts whatever driver it finds, and an isolated test needs it untouched.
                isolated = pytestconfig.option.serve_on is not None
                made = isolation.in_a_fork(lambda: make(work)) if isolated else make(work)
                (work / "result").write_bytes(pickle.dumps(made))
                (work / "result").rename(result)

    def build(name, make):
        result = Path(os.environ[SHARED_DIRECTORY], name, "result")
        if not result.exists():
            make_unless_made(result, make)
        return pickle.loads(result.read_bytes())

    return build


@pytest.fixture
def standin():
    """The stand-in driver, untouched, in a new process. Its subprocesses find it too."""
    driver = StandIn()
    yield driver
    driver.check()
