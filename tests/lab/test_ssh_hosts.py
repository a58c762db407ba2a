"""The SSH transport against real sshd, sudo, login shells and proxies."""

import asyncio
import hashlib
import os
import re
import shlex
import socket
import subprocess
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import asyncssh
import pytest
import ssh_setups as setups
from hypothesis import HealthCheck, example, given, seed, settings
from hypothesis import strategies as st
from ssh_operator import Operator, host_key, line, stranger, watch
from ssh_setups import sh

from kubewright.model.errors import InputError, NodeError
from kubewright.remote.ssh import (
    HostKeyChanged,
    LoginRefused,
    Result,
    SudoRefused,
    Unreachable,
    bootstrap,
    link,
    tunnel,
)

PASSWORD = "it's $ecret \\ ü !"
ROOT = Result(0, "0\n", "")
SEEDED = settings(max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def lab(make_lab):
    setups.programs()
    lab = make_lab(nodes=3)
    setups.add_user(lab, "n1", "asks", password=PASSWORD)
    setups.add_user(lab, "n1", "free", password=PASSWORD, sudo="NOPASSWD: ALL")
    return lab


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / ".ssh").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.delenv("KUBEWRIGHT_TRUST", raising=False)
    return tmp_path / ".ssh"


@pytest.fixture
def op(lab, home):
    with setups.operator_side(lab), asyncio.Runner() as runner:
        complaints = []
        runner.get_loop().set_exception_handler(lambda loop, context: complaints.append(context))
        operator = Operator(lab, runner)
        yield operator
        runner.run(operator.pool.close())
        assert not complaints


@pytest.fixture
def sshd(lab):
    changed = set()

    def configure(node, *lines):
        changed.add(node)
        setups.configure_sshd(lab, node, *lines)

    yield configure
    for node in changed:
        setups.configure_sshd(lab, node)


@pytest.fixture
def hide(lab):
    hidden = set()

    def firewall(node, *ssh_from, open_ports=()):
        hidden.add(node)
        setups.firewall(lab, node, ssh_from=list(ssh_from), open_ports=open_ports)

    yield firewall
    for node in hidden:
        setups.firewall(lab, node, ssh_from=None)


# Running scripts


@pytest.mark.parametrize("ssh", [{}, {"user": "free"}, {"user": "asks", "password": PASSWORD}], ids=str)
def test_a_script_runs_as_root_in_a_fixed_environment(op, ssh):
    result = op.run(op.shell(**ssh), 'echo $(id -u) $(umask) $PWD $HOME $LC_ALL $PATH "$#"; cat; echo no >&2; exit 3')
    path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    assert result == Result(3, f"0 0022 / /root C {path} 0\n", "no\n")


@pytest.mark.parametrize("ssh", [{}, {"user": "asks", "password": PASSWORD}], ids=["root", "sudo"])
def test_scripts_and_bytes_arrive_unchanged(op, tmp_path, ssh):
    shell = op.shell(**ssh)

    @seed(1)
    @SEEDED
    @given(st.text(st.characters(codec="utf-8", exclude_characters="\0")), st.binary(max_size=4096))
    @example("<kubewright-start><kubewright-prompt>\r\n\\\n\x81\x88'\"$(id)\n\n", b"<kubewright-ready>\0\x04\r\n")
    @example("é" * 60_000, bytes(range(256)) * 20_000)
    def check(text, data):
        result = op.run(shell, f"printf %s {shlex.quote(text)} >&2; cat", stdin=data, output=tmp_path / "out")
        assert (result, (tmp_path / "out").read_bytes()) == (Result(0, "", text), data)

    check()


def test_odd_endings_are_results(op):
    shell = op.shell()
    assert op.run(shell, "") == Result(0, "", "")
    assert op.run(shell, r"printf '\377'; exit 255") == Result(255, "\ufffd", "")
    assert op.run(shell, "kill -9 $$").status == 137
    assert op.run(shell, "if").status == 2
    assert op.run(shell, "exit 4", stdin=bytes(20_000_000)).status == 4


def test_no_secret_reaches_a_command_line_a_file_or_the_log(op, lab):
    logged = watch(lab, "n1")
    script = (
        "# a-secret-in-the-script\ncat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; grep -rs ecret /tmp /run/user /home"
    )
    assert not re.search("a-secret|\\$ecret", op.run(op.shell(user="asks", password=PASSWORD), script).stdout)
    assert logged("ecret") == 0


def test_half_a_script_never_runs(lab):
    done = lab.exec("n1", "sh", "-c", bootstrap.as_root(None), input="100 end\necho started\n", check=False)
    assert (done.returncode, done.stdout) == (125, "")


def test_files_stream_both_ways_in_little_memory(op, tmp_path):
    source, back, shell = tmp_path / "source", tmp_path / "back", op.shell(user="free")
    source.write_bytes(os.urandom(1_000_003) * 64)
    tracemalloc.start()
    try:
        op.run(shell, "sleep 0.5; cat", stdin=source, output=back)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 24_000_000
    assert hashlib.sha256(back.read_bytes()).digest() == hashlib.sha256(source.read_bytes()).digest()
    assert "missing" in op.error(NodeError, shell, stdin=tmp_path / "missing")


@pytest.mark.parametrize("user", ["root", "free"])
def test_a_timeout_counts_from_the_last_progress_and_ends_the_script(op, tmp_path, user):
    shell = op.shell(user=user)
    assert op.run(shell, "for i in 1 2 3 4 5; do echo; sleep 0.3; done", timeout=1, output=tmp_path / "out").status == 0
    message = op.error(NodeError, shell, "echo stuck >&2; sleep 777", timeout=0.5)
    assert "timed out" in message and "stuck" in message
    assert op.run(shell, "sleep 0.2; pgrep -fx 'sleep 777'").stdout == ""


# Awkward hosts


@pytest.mark.parametrize("program", ["bash", "dash", "fish", "tcsh"])
def test_any_login_shell_with_noise_no_sftp_and_no_tmp(op, lab, sshd, program):
    user, root = f"likes-{program}", lab.root("n2")
    path = setups.install(lab, "n2", program) if program in ("fish", "tcsh") else f"/bin/{program}"
    setups.add_user(lab, "n2", user, password=PASSWORD, shell=path)
    for name in (".bashrc", ".cshrc", ".config/fish/config.fish", ".ssh/rc"):
        file = root / "home" / user / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("printf 'Welcome \\377'; sh -c 'echo Password: >&2'; umask 077; cd /usr\n")
    (root / "etc/banner").write_bytes(b"Keep out \xff\n")
    sh(lab, "n2", f"chown -R {user} /home/{user}; sed -i '/^Subsystem/d; /^AcceptEnv/d' /etc/ssh/sshd_config")
    sshd("n2", "Banner /etc/banner")
    sh(lab, "n2", "mount -t tmpfs -o noexec,ro tmpfs /tmp")
    try:
        shell = op.shell("n2", user=user, password=PASSWORD)
        assert op.run(shell, "id -u; umask; cat", stdin=b"in") == Result(0, "0\n0022\nin", "")
        sshd("n2", "AllowTcpForwarding no")
        assert op.run(op.shell("n1", bastions=[{"host": lab.address("n2"), "user": user}])) == ROOT
    finally:
        sh(lab, "n2", "umount /tmp")


def test_sudo_gets_a_password_only_when_it_asks(op):
    assert op.run(op.shell(user="free", password=PASSWORD), "cat", stdin=b"in").stdout == "in"
    assert op.run(op.shell(user="asks", sudoPassword=PASSWORD)) == ROOT
    assert "set ssh.sudoPassword" in op.error(SudoRefused, op.shell(user="asks"))


def test_a_wrong_sudo_password_is_sent_once(op, lab):
    logged, shell = watch(lab, "n1"), op.shell(user="asks", sudoPassword="wrong-one")
    assert {type(error) for error in op.together(*(shell.run("true") for _ in range(5)))} == {SudoRefused}
    assert "refused the password" in op.error(SudoRefused, shell)
    assert logged("sudo:auth.: authentication failure") == 1


def test_each_obstacle_to_root_names_its_fix(op, lab):
    setups.add_user(lab, "n3", "seated", sudo="NOPASSWD: ALL\nDefaults:seated requiretty")
    setups.add_user(lab, "n3", "plain", password=PASSWORD, sudo=None)
    setups.add_user(lab, "n3", "barred", shell="/usr/sbin/nologin")
    setups.add_user(lab, "n3", "stale", password=PASSWORD)
    sh(lab, "n3", "chage -d 0 stale")
    assert "Defaults:seated !requiretty" in op.error(SudoRefused, op.shell("n3", user="seated"))
    assert "plain ALL=(ALL) ALL" in op.error(SudoRefused, op.shell("n3", user="plain", password=PASSWORD))
    assert "login shell" in op.error(Unreachable, op.shell("n3", user="barred"))
    assert "renew" in op.error(Unreachable, op.shell("n3", user="stale"))
    sh(lab, "n3", "mv /usr/bin/sudo /usr/bin/sudo.away")
    try:
        assert op.run(op.shell("n3")) == ROOT
        assert "install sudo" in op.error(SudoRefused, op.shell("n3", user="plain"))
    finally:
        sh(lab, "n3", "mv /usr/bin/sudo.away /usr/bin/sudo")


def test_a_start_up_file_that_waits_does_not_hang_us(op, lab, monkeypatch):
    monkeypatch.setattr(bootstrap, "START_SECONDS", 0.5)
    setups.add_user(lab, "n3", "curious")
    (lab.root("n3") / "home/curious/.bashrc").write_text("read -r answer\n")
    assert "start-up file" in op.error(Unreachable, op.shell("n3", user="curious"))


# Credentials


def test_keyboard_interactive(op, lab, sshd):
    sshd("n1", "PasswordAuthentication no", "KbdInteractiveAuthentication yes")
    assert op.run(op.shell(password=lab.password)) == ROOT


def test_a_wrong_password_is_sent_once(op, lab, sshd):
    sshd("n1", "KbdInteractiveAuthentication yes")
    logged, bastions = watch(lab, "n1"), [{"host": lab.address("n1"), "password": "wrong-one"}]
    for node in ("n2", "n3", "n2"):
        message = op.error(LoginRefused, op.shell(node, bastions=bastions))
        assert "bastion root@" in message and "`pulumi up` before `pulumi destroy`" in message
    assert logged("Failed password|PAM: Authentication failure") == 1


def test_a_wrong_key(op):
    shell = op.shell(privateKey=stranger().export_private_key().decode())
    assert "refused the key in privateKey" in op.error(LoginRefused, shell)


def test_key_text_and_a_locked_key_from_windows(op, lab, tmp_path):
    key = asyncssh.read_private_key(lab.key_path)
    assert op.run(op.shell(privateKey=lab.key_path.read_text())) == ROOT
    text = key.export_private_key(passphrase="open", rounds=2, ignore_few_rounds=True).decode()
    (tmp_path / "key").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert op.run(op.shell(privateKeyPath="~/key", passphrase="open")) == ROOT


def test_a_key_that_lives_in_the_agent(op, lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key = asyncssh.read_private_key(lab.key_path)
    key.write_private_key("locked", passphrase="open", rounds=2, ignore_few_rounds=True)
    with subprocess.Popen(["ssh-agent", "-D", "-a", "agent"], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", "agent")
            subprocess.run(["ssh-add", "-q", lab.key_path], check=True)
            assert op.run(op.shell(privateKeyPath=None)) == ROOT
            assert "no key was found" in op.error(LoginRefused, op.shell(privateKeyPath=None, agent=False))

            subprocess.run(["ssh-add", "-qD"], check=True)
            for private in [*(stranger() for _ in range(7)), key]:
                subprocess.run(["ssh-add", "-q", "-"], input=private.export_private_key(), check=True)
            assert "MaxAuthTries" in op.error(LoginRefused, op.shell("n2", privateKeyPath=None))
            assert op.run(op.shell(privateKeyPath="locked")) == ROOT
            assert op.run(op.shell(password=lab.password)) == ROOT
        finally:
            agent.terminate()


def test_ssh_config(op, lab, home, sshd, hide):
    sshd("n1", "Port 22088")
    hide("n1", "n2")
    (home / "config").write_text(
        f"Host my_node\n HostName {lab.address('n1')}\n User free\n Port 22088\n ProxyJump root@gate\n"
        f"Host gate\n HostName {lab.address('n2')}\nHost *\n IdentityFile {lab.key_path}\n RequestTTY force\n"
    )
    connection = op.connection(host="my_node", privateKeyPath=None)
    assert op.run(op.pool.shell(connection)) == ROOT
    assert op.pool.trust.known([connection]) == {"n1": host_key(lab, "n1"), "192.0.2.11:22": host_key(lab, "n2")}


def test_certificates_for_user_and_host(op, lab, home, sshd):
    authority, key, etc = stranger(), stranger(), lab.root("n3") / "etc/ssh"
    key.write_private_key(home / "id_ed25519")
    authority.generate_user_certificate(key, "me", principals=["root"]).write_certificate(home / "id_ed25519-cert.pub")
    public = asyncssh.import_public_key(host_key(lab, "n3"))
    authority.generate_host_certificate(public, "n3", principals=[lab.address("n3")]).write_certificate(etc / "cert")
    authority.write_public_key(etc / "users")
    sshd("n3", "TrustedUserCAKeys /etc/ssh/users", "HostCertificate /etc/ssh/cert")
    op.restart({"n3": line(stranger())})
    (home / "known_hosts").write_text(f"@cert-authority * {line(stranger())}\n")
    op.error(HostKeyChanged, op.shell("n3", privateKeyPath=None))
    (home / "known_hosts").write_text(f"@cert-authority * {line(authority)}\n")
    assert op.run(op.shell("n3", privateKeyPath=None)) == ROOT


# Host keys


def test_a_changed_key_stops_before_any_credential_until_it_is_trusted(op, lab, home, monkeypatch):
    connection = op.connection(password=lab.password)
    assert op.pool.trust.known([connection]) == {}
    op.run(op.pool.shell(connection))
    remembered = op.pool.trust.known([connection])
    assert remembered == {"n1": host_key(lab, "n1")}

    op.restart(remembered)
    logged, moved = watch(lab, "n2"), op.connection("n2", name="n1", password=lab.password)
    assert "KUBEWRIGHT_TRUST=n1" in op.error(HostKeyChanged, op.pool.shell(moved))
    assert logged("Accepted|Failed|authenticating user") == 0
    monkeypatch.setenv("KUBEWRIGHT_TRUST", "other, n1")
    assert op.run(op.pool.shell(moved)) == ROOT
    op.pool.trust.remember(remembered)
    assert op.pool.trust.known([moved]) == {"n1": host_key(lab, "n2")}
    assert not (home / "known_hosts").exists()


def test_a_bastion_is_remembered_by_its_place(op, lab, monkeypatch):
    op.restart({"192.0.2.11:22": line(stranger())})
    shell = op.shell(bastions=[{"host": lab.address("n2")}])
    assert "KUBEWRIGHT_TRUST=192.0.2.11:22" in op.error(HostKeyChanged, shell)
    monkeypatch.setenv("KUBEWRIGHT_TRUST", "192.0.2.11:22")
    assert op.run(shell) == ROOT


@pytest.mark.parametrize("port", [22, 22088])
def test_known_hosts_with_one_hashed_key_type(op, lab, home, sshd, monkeypatch, port):
    sshd("n1", f"Port {port}")
    name, file = "192.0.2.10" if port == 22 else "[192.0.2.10]:22088", home / "known_hosts"

    def write(key):
        file.write_text(f"{name} {key}\n")
        subprocess.run(["ssh-keygen", "-Hf", file], check=True, capture_output=True)
        file.write_text(f"damaged\n{file.read_text()}[192.0.2.10]:2222 {line(stranger())}\n")

    write(host_key(lab, "n1", "ecdsa"))
    op.restart({"n1": line(stranger())})
    assert op.run(op.shell(port=port)) == ROOT

    op.restart()
    write(host_key(lab, "n2", "ecdsa"))
    monkeypatch.setenv("KUBEWRIGHT_TRUST", "n1")
    assert f'ssh-keygen -R "{name}"' in op.error(HostKeyChanged, op.shell(port=port))
    file.write_text(f"@revoked * {host_key(lab, 'n1')}\n")
    assert "revoked" in op.error(HostKeyChanged, op.shell(port=port))


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
@pytest.mark.parametrize(
    "form", [str, lambda key: asyncssh.import_public_key(key).get_fingerprint()], ids=["key", "sum"]
)
def test_a_pin_beats_everything(op, lab, home, monkeypatch, kind, form):
    monkeypatch.setenv("KUBEWRIGHT_TRUST", "n1")
    assert "update hostKey" in op.error(HostKeyChanged, op.shell(hostKey=form(host_key(lab, "n2", kind))))
    (home / "known_hosts").write_text(f"192.0.2.10 {line(stranger())}\n")
    assert op.run(op.shell(hostKey=form(host_key(lab, "n1", kind)))) == ROOT


# Bastions and proxies


def test_ipv6(op, lab):
    assert op.run(op.shell(host=lab.address6("n1"), bastions=[{"host": lab.address6("n2")}])) == ROOT


@pytest.mark.parametrize("start", [setups.start_socks, setups.start_http_proxy])
def test_a_proxy(op, lab, hide, start):
    url = start(lab, "n2")
    hide("n1", "n2")
    assert op.run(op.shell(proxy=url)) == ROOT
    assert "ssh.proxy" in op.error(LoginRefused, op.shell(proxy=url.replace(setups.PROXY_PASSWORD, "wrong-one")))
    assert "wants a user name" in op.error(LoginRefused, op.shell(proxy=re.sub("//.*@", "//", url)))


def test_an_http_proxy_that_bars_the_port(op, lab):
    shell = op.shell(proxy=setups.start_http_proxy(lab, "n2"), port=2222)
    assert "allow CONNECT to port 2222" in op.error(Unreachable, shell)


@pytest.mark.parametrize("forwarding", ["yes", "no"])
def test_low_limits_on_bastion_and_node(op, lab, sshd, forwarding):
    sshd("n2", "MaxStartups 1", "MaxSessions 2", f"AllowTcpForwarding {forwarding}")
    sshd("n1", "MaxStartups 2", "MaxSessions 1")
    logged = watch(lab, "n2")
    shells = [op.shell(name=f"w{number}", bastions=[{"host": lab.address("n2")}]) for number in range(6)]
    assert op.together(*(shell.run("id -u") for shell in shells for _ in range(10))) == [ROOT] * 60
    assert logged("Accepted") == 1 if forwarding == "yes" else logged("Accepted") < 10


async def echo(shell, port, data):
    reader, writer = await shell.open_tcp("127.0.0.1", port)
    writer.write(data)
    try:
        return await reader.readexactly(len(data))
    finally:
        writer.close()


@pytest.fixture(scope="module")
def echo_port(lab):
    socat = Path(setups.install(lab, "n3", "socat"))
    sh(lab, "n3", f"mv {socat} /opt/socat; systemd-run -q /opt/socat TCP-LISTEN:7000,bind=127.0.0.1,fork EXEC:cat")
    sh(lab, "n3", "timeout 10 sh -c 'until ss -Hltn sport = 7000 | grep -q .; do sleep 0.05; done'")
    return 7000


@pytest.mark.parametrize("relay", ["sshd", "socat", "python3", "bash", "nc", "none"])
def test_tcp_from_a_node(op, lab, sshd, echo_port, relay):
    user = f"via-{relay}"
    setups.add_user(lab, "n3", user, sudo="NOPASSWD: ALL", shell="/bin/sh")
    sshd("n3", f"AllowTcpForwarding {'yes' if relay == 'sshd' else 'no'}", "MaxSessions 2")
    if relay in ("socat", "python3", "nc"):
        setups.install(lab, "n3", relay)
    if relay != "bash":
        sh(lab, "n3", "mv /usr/bin/bash /usr/bin/bash.away")
    try:
        shell, data = op.shell("n3", user=user), os.urandom(3_000_000)
        behind = op.shell("n1", bastions=[{"host": lab.address("n3"), "user": user}])
        if relay == "none":
            assert "AllowTcpForwarding" in op.error(Unreachable, behind)
            return
        assert op.together(*(echo(shell, echo_port, data) for _ in range(3)), shell.run("id -u")) == [*[data] * 3, ROOT]
        with pytest.raises(NodeError, match="refused") as caught:
            op.wait(shell.open_tcp("127.0.0.1", 7001))
        assert not isinstance(caught.value, Unreachable)
        assert op.run(behind, "wc -c", stdin=data).stdout == "3000000\n"
        op.restart()
        sh(lab, "n3", f"timeout 5 sh -c 'while pgrep -u {user}; do sleep 0.1; done'")
    finally:
        sh(lab, "n3", f"rm -f /usr/local/bin/{relay}; [ -e /usr/bin/bash ] || mv /usr/bin/bash.away /usr/bin/bash")


def test_the_tunnel_finds_a_node_that_answers(op, hide, echo_port):
    hide("n1")

    async def use():
        ready = asyncio.get_running_loop().create_future()
        shells = [op.shell(node) for node in ("n1", "n2", "n3")]
        serving = asyncio.create_task(tunnel.serve(shells, 0, echo_port, on_ready=ready.set_result))
        port = await ready
        for limit in (8, 1.5):
            async with asyncio.timeout(limit):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.write(b"hello")
                writer.write_eof()
                assert await reader.read() == b"hello"
                writer.close()
        with pytest.raises(InputError, match="free port"):
            await tunnel.serve(shells, port, echo_port)
        serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))

    op.wait(use())


# Networks that fail


@pytest.mark.parametrize("bastions", [[], [{"host": "192.0.2.11"}]], ids=["direct", "bastion"])
def test_a_dropped_connection_reruns_the_script_with_all_its_input(op, tmp_path, bastions):
    shell, mark = op.shell(bastions=bastions), f"/run/dropped-{len(bastions)}"
    (tmp_path / "in").write_bytes(data := os.urandom(5_000_000))
    script = f"head -c 1000; mkdir {mark} 2>/dev/null && kill -9 $PPID; cat"
    op.run(shell, script, stdin=tmp_path / "in", output=tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == data
    assert "dropped 4 times" in op.error(Unreachable, shell, "kill -9 $PPID")
    assert op.run(shell) == ROOT


def test_a_bastion_that_drops_is_reconnected(op, lab):
    shell = op.shell(bastions=[{"host": lab.address("n2")}])
    op.run(shell)
    sh(lab, "n2", "kill -9 $(pgrep -P $(systemctl show -P MainPID ssh))")
    assert op.run(shell) == ROOT


def test_closing_the_pool_does_not_look_like_a_drop(op):
    async def close_soon():
        await asyncio.sleep(0.3)
        await op.pool.close()

    op.run(shell := op.shell())
    assert isinstance(op.together(shell.run("sleep 2"), close_soon())[0], Unreachable)
    assert op.run(op.shell()) == ROOT


def test_a_host_that_goes_silent(op, lab, hide, monkeypatch):
    monkeypatch.setattr(link, "KEEPALIVE_SECONDS", 0.2)
    monkeypatch.setattr(link, "CONNECT_SECONDS", 1.5)
    shell = op.shell()
    op.run(shell)
    hide("n1")
    began = time.monotonic()
    assert "no answer" in op.error(Unreachable, shell, "sleep 60")
    failed = time.monotonic()
    op.error(Unreachable, shell)
    assert failed - began < 6 and time.monotonic() - failed < 0.5


# Last, because it leaves the hosts fortified.
def test_a_proxy_and_two_bastions_that_are_nodes_too(op, lab):
    ssh = setups.fortify(lab, "n1", "n2", lab.nodes)
    results = op.together(*(op.shell(node, **ssh).run("echo $(id -u) $(hostname)") for node in lab.nodes))
    assert [result.stdout for result in results] == ["0 n1\n", "0 n2\n", "0 n3\n"]
    with pytest.raises(TimeoutError):
        socket.create_connection((lab.address("n3"), setups.ODD_PORT), timeout=0.3)
