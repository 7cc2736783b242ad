"""Real Ray, PostgreSQL and MLflow for the tests. All listen on loopback and contact nothing."""

import os
import pwd
import secrets
import select
import shlex
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil
import pytest
import requests
import yaml

from pipeline.execution.cluster import LOOPBACK_ONLY, QUIET, prepare_private_home
from pipeline.processes.environment import environment
from pipeline.tracking.server import answers, free_port
from pipeline.tracking.store import ENVIRONMENT
from tests.conftest import FAIR, ROOT, user_environment
from tests.pipeline.sweeping import until

COMPOSE = yaml.safe_load((ROOT / "infra" / "compose.yaml").read_text())["services"]
PASSWORD = f"s3cret{secrets.token_hex(4)}"
SECRET_KEY = f"k3y{secrets.token_hex(8)}"
PROGRAMS = Path(sys.executable).parent
TOKEN = secrets.token_hex(32)  # for all clusters, since Ray keeps the first that a process uses

assert "ray" not in sys.modules, "Ray was imported without the switches that keep it on loopback"
with environment(QUIET | LOOPBACK_ONLY):
    import ray
    import ray.cluster_utils


@contextmanager
def short_folder():
    """pytest's own are too long for a socket's path, and closed to other users."""
    with tempfile.TemporaryDirectory(prefix="g", dir="/tmp", ignore_cleanup_errors=True) as name:
        yield Path(name)


def ray_environment(home):
    return prepare_private_home(home) | FAIR | {"RAY_AUTH_TOKEN": TOKEN}


class Cluster:
    """A head with no cores, to which this process is connected. Its workers have `faults`."""

    def __init__(self, nodes, signs):
        self.nodes, self.signs = nodes, signs

    def add(self, cores, gpus=(), **settings):
        with environment(settings | {"CUDA_VISIBLE_DEVICES": ",".join(gpus)}):
            return self.nodes.add_node(
                num_cpus=cores, num_gpus=len(gpus), dashboard_agent_listen_port=0
            )

    def remove(self, node):
        """As a power cut would: Ray's agents would otherwise outlive it by a minute."""
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        children = raylet.children(recursive=True)
        self.nodes.remove_node(node, allow_graceful=False)
        end(children)

    def waiting(self):
        pids = [int(path.name.removeprefix("waiting-")) for path in self.signs.glob("waiting-*")]
        return [pid for pid in pids if is_running(pid)]

    def go(self):
        (self.signs / "go").touch()

    def clear_signs(self):
        for sign in self.signs.iterdir():
            sign.unlink()


@contextmanager
def ray_cluster():
    with short_folder() as home, environment(ray_environment(home)):
        (signs := home / "signs").mkdir()
        quick = {"health_check_period_ms": 200, "health_check_initial_delay_ms": 200}
        head = {"num_cpus": 0, "include_dashboard": False, "dashboard_agent_listen_port": 0}
        head["_system_config"] = quick  # so that a lost node is noticed in a second, not a minute
        with environment({"TEST_SIGNS": str(signs)}):
            nodes = ray.cluster_utils.Cluster(initialize_head=True, head_node_args=head)
            try:
                hook = {"worker_process_setup_hook": "tests.pipeline.faults.install"}
                ray.init(nodes.address, runtime_env=hook, log_to_driver=False)
                yield Cluster(nodes, signs)
            finally:
                ray.shutdown()
                nodes.shutdown()


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def end(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def running(command, **options):
    """A process that is ended afterwards, with all that it has started."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                end([*psutil.Process(process.pid).children(recursive=True), process])


def compose_command(service, *changes):
    """A service's own command, moved to loopback and to a test's ports and folders."""
    program, *arguments = COMPOSE[service]["command"]
    text = shlex.join(arguments).replace("0.0.0.0", "127.0.0.1")
    for old, new in changes:
        assert old in text
        text = text.replace(old, str(new))
    return [str(PROGRAMS / program), *shlex.split(text)]


@contextmanager
def postgresql():
    """Its port. It has the user and the database mlflow, and asks for PASSWORD."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := shutil.which("initdb") or (debian and debian[-1])):
        pytest.skip("PostgreSQL's server is not installed: there is no initdb")
    programs, port = Path(initdb).resolve().parent, free_port(0)
    with short_folder() as folder:
        (folder / "password").write_text(PASSWORD)
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which it refuses
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        new = ["-Umlflow", "--pwfile=password", "-Ascram-sha-256", "-EUTF8", "--no-locale", "-N"]
        subprocess.run([programs / "initdb", "-Ddata", *new], check=True, **options)
        server = [programs / "postgres", "-Ddata", "-F", "-h127.0.0.1", f"-p{port}", "-k", ""]
        with running(server, stderr=subprocess.DEVNULL, **options) as process:
            create = [programs / "createdb", "-h127.0.0.1", f"-p{port}", "-Umlflow", "mlflow"]
            signed = {"env": os.environ | {"PGPASSWORD": PASSWORD}, "capture_output": True}
            until(lambda: subprocess.run(create, **signed).returncode == 0)
            try:
                yield port
            finally:
                process.send_signal(signal.SIGQUIT)
                process.wait()


@contextmanager
def s3_server():
    """Its port. Meanwhile this process and its children use it, and know of no other AWS."""
    port = free_port(0)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    command = [PROGRAMS / "moto_server", "--host=127.0.0.1", f"--port={port}"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with mock.patch.dict(os.environ, others | settings, clear=True), running(command, **quiet):
        until(lambda: is_listening(port))
        yield port


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


AUTHENTICATION = """[mlflow]
default_permission = READ
database_uri = sqlite:///users.db
admin_username = admin
auth_cache_ttl_seconds = 600
"""


class MlflowServer:
    """Compose's server, which here also asks for a password. The user ann is no administrator."""

    def __init__(self, database_port, folder):
        self.port, self.folder, self.has_user = free_port(0), folder, False
        self.uri = f"http://127.0.0.1:{self.port}"
        self.database = f"postgresql+psycopg2://mlflow:{PASSWORD}@127.0.0.1:{database_port}/mlflow"
        command = compose_command(
            "mlflow",
            ("5000", self.port),
            ("postgres:5432", f"127.0.0.1:{database_port}"),
            ("/data/", f"{folder}/"),
        )
        (folder / "auth.ini").write_text(AUTHENTICATION)
        settings = ENVIRONMENT | COMPOSE["mlflow"]["environment"] | {"PGPASSWORD": PASSWORD}
        settings["MLFLOW_AUTH_CONFIG_PATH"] = str(folder / "auth.ini")
        settings["MLFLOW_AUTH_ADMIN_PASSWORD"] = settings["MLFLOW_FLASK_SERVER_SECRET_KEY"] = TOKEN
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = psutil.Popen(
            [*command, "--app-name=basic-auth"],
            env=user_environment(**settings),
            cwd=folder,
            **quiet,
        )

    def wait(self):
        until(lambda: answers(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None
        if not self.has_user:
            user = {"username": "ann", "password": PASSWORD}
            create = f"{self.uri}/api/2.0/mlflow/users/create"
            requests.post(create, json=user, auth=("admin", TOKEN)).raise_for_status()
            self.has_user = True
        return self

    def signed(self, password=PASSWORD, port=None):
        return f"http://ann:{password}@127.0.0.1:{port or self.port}"

    def download(self, run_id, path):
        """An artifact, as the pages in a browser on another machine get it."""
        reply = requests.get(f"{self.signed()}/get-artifact", {"run_uuid": run_id, "path": path})
        reply.raise_for_status()
        return reply.content

    def kill(self):
        if self.process.poll() is None:
            end([*self.process.children(recursive=True), self.process])
            self.process.wait()


class Relay(socketserver.ThreadingTCPServer):
    """A port that leads to another, until `cut`. That is much quicker than restarting a server."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, target, port=0):
        super().__init__(("127.0.0.1", port), None)
        self.target, self.port, self.is_cut = target, self.server_address[1], False
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, near, _):
        with socket.create_connection(("127.0.0.1", self.target)) as far, suppress(OSError):
            while not self.is_cut:
                for ready in select.select([near, far], [], [], 0.05)[0]:
                    if self.is_cut or not (data := ready.recv(1 << 16)):
                        return
                    (far if ready is near else near).sendall(data)

    def cut(self):
        self.is_cut = True
        self.shutdown()
        self.server_close()
