"""Each TLS setting, given to Kratchet and to psql, against a real server with real certificates."""

import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from shutil import copy
from tempfile import mkdtemp

import pytest

from deployment import Deployment, deployment
from postgres import find_program
from simulator import poll

MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]
NAME = "db.test"
HBA = """
host      all postgres,either 127.0.0.1/32 scram-sha-256
hostssl   all tls_only        127.0.0.1/32 scram-sha-256
hostnossl all plain_only      127.0.0.1/32 scram-sha-256
hostssl   all client          127.0.0.1/32 cert
"""


@dataclass
class Bench:
    deployed: Deployment
    folder: Path

    def openssl(self, command: str) -> None:
        arguments = ["openssl", *command.split()]
        subprocess.run(arguments, cwd=self.folder, check=True, capture_output=True)

    def make_certificates(self) -> None:
        key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        named = f"-addext subjectAltName=DNS:{NAME}"
        for it in ("right", "wrong"):
            self.openssl(f"req -x509 {key} -subj /CN={it} -keyout {it}.key -out {it}.crt")
        self.openssl(f"req -x509 {key} -subj /CN={NAME} {named} -keyout self.key -out self.crt")
        for it, name, extension, days in (
            ("server", NAME, named, 2),
            ("expired", NAME, named, -1),
            ("unnamed", NAME, "", 2),
            ("client", "client", "-addext extendedKeyUsage=clientAuth", 2),
        ):
            self.openssl(f"req -new {key} -subj /CN={name} {extension} -keyout {it}.key -out csr")
            signer = "-CA right.crt -CAkey right.key -copy_extensions copy"
            self.openssl(f"x509 -req -in csr {signer} -days {days} -out {it}.crt")
        authority = "-addext basicConstraints=critical,CA:TRUE"
        self.openssl(f"req -new {key} -subj /CN=old {authority} -keyout old-self.key -out csr")
        signer = "-signkey old-self.key -copy_extensions copy"
        self.openssl(f"x509 -req -in csr {signer} -days -1 -out old-self.crt")

    def serve(self, certificate: str | None) -> None:
        database = self.deployed.postgres
        for kind in ("crt", "key") if certificate else ():
            database.write(f"server.{kind}", (self.folder / f"{certificate}.{kind}").read_text())
        database.configure(ssl="on" if certificate else "off")

    def home_with(self, files: Mapping[str, str]) -> str:
        home = Path(mkdtemp(dir=self.folder))
        (home / ".postgresql").mkdir()
        for name, source in files.items():
            copy(self.folder / source, home / ".postgresql" / name)
        return str(home)

    def given(
        self, query: str, role: str, host: str, **variables: str
    ) -> tuple[str, dict[str, str]]:
        """`@` stands for the certificates' folder. The name is never looked up."""
        url = self.deployed.postgres.url_for(role).replace("127.0.0.1", host)
        query = "&".join(filter(None, ["hostaddr=127.0.0.1", query]))
        variables = {"HOME": str(self.folder)} | variables
        filled = {name: it.replace("@", f"{self.folder}/") for name, it in variables.items()}
        return f"{url}?{query.replace('@', f'{self.folder}/')}", filled

    def psql(self, query: str, role: str = "either", host: str = NAME, **variables: str) -> str:
        url, variables = self.given(query, role, host, **variables)
        ask = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
        command = [find_program("psql"), "-XAtwc", ask, url]
        ran = subprocess.run(command, env=variables, capture_output=True, text=True)
        return {"t": "encrypted", "f": "plain", "": "refused"}[ran.stdout.strip()]

    def kratchet(self, query: str, role: str = "either", host: str = NAME, **variables: str) -> str:
        url, variables = self.given(query, role, host, **variables)
        database = self.deployed.postgres
        began = database.value("select now()")
        replica = self.deployed.api_only(DATABASE_URL=url, **variables)
        if not replica.has_started():
            said = replica.refusal()
            assert "panicked" not in said and database.password not in said
            return "refused"
        sessions = """select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid)
                      where application_name = 'kratchet' and backend_start > %s"""
        [(is_encrypted,)] = poll(lambda: database.rows(sessions, began))
        replica.kill()
        return "encrypted" if is_encrypted else "plain"

    def both(self, query: str, role: str = "either", host: str = NAME, **variables: str) -> str:
        ours = self.kratchet(query, role, host, **variables)
        assert ours == self.psql(query, role, host, **variables), (query, role, host, variables)
        return ours

    @property
    def last_log(self) -> str:
        return "".join(self.deployed.started[-1].log)


@pytest.fixture(scope="module")
def shared(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Bench]:
    with deployment() as deployed:
        bench, database = Bench(deployed, tmp_path_factory.mktemp("tls")), deployed.postgres
        bench.make_certificates()
        migrator = deployed.api_only()
        assert migrator.is_ready() and migrator.stop() == 0
        for role in ("either", "tls_only", "plain_only", "client"):
            database.add_role(role)
            database.execute(f"grant postgres to {role}")
        database.write("pg_hba.conf", HBA)
        database.write("root.crt", (bench.folder / "right.crt").read_text())
        database.configure(ssl_ca_file="root.crt")
        yield bench


@pytest.fixture
def bench(shared: Bench) -> Bench:
    shared.serve("server")
    return shared


@pytest.mark.parametrize(
    ("more", "outcomes"),
    [
        ("&sslrootcert=@right.crt", "plain plain encrypted encrypted encrypted encrypted"),
        ("&sslrootcert=@wrong.crt", "plain plain plain refused refused refused"),
        ("", "plain plain encrypted encrypted refused refused"),
    ],
    ids=["the right authority", "the wrong authority", "no authority"],
)
def test_each_mode_trusts_what_psql_trusts(bench: Bench, more: str, outcomes: str) -> None:
    assert [bench.both(f"sslmode={mode}{more}") for mode in MODES] == outcomes.split()


def test_only_verify_full_checks_the_name(bench: Bench) -> None:
    seen = [bench.both(f"sslmode={it}&sslrootcert=@right.crt", host="x.test") for it in MODES[3:]]
    assert seen == ["encrypted", "encrypted", "refused"]
    assert "not valid for name" in bench.last_log


@pytest.mark.parametrize(
    ("role", "outcomes"),
    [
        ("tls_only", "refused encrypted encrypted encrypted"),
        ("plain_only", "plain plain plain refused"),
    ],
)
def test_allow_and_prefer_try_the_other_way(bench: Bench, role: str, outcomes: str) -> None:
    assert [bench.both(f"sslmode={mode}", role) for mode in MODES[:4]] == outcomes.split()


def test_a_server_without_tls_is_refused_from_require_on(bench: Bench) -> None:
    bench.serve(None)
    seen = [bench.both(f"sslmode={mode}&sslrootcert=@right.crt") for mode in MODES[2:]]
    assert seen == ["plain", "refused", "refused", "refused"]


def test_expired_self_signed_and_unnamed_certificates(bench: Bench) -> None:
    bench.serve("expired")
    assert bench.both("sslmode=require&sslrootcert=@right.crt") == "refused"
    bench.serve("self")
    assert bench.both("sslmode=verify-full&sslrootcert=@self.crt") == "encrypted"
    assert bench.both("sslmode=verify-full&sslrootcert=@self.crt", host="x.test") == "refused"
    assert bench.both("sslmode=require&sslrootcert=@right.crt") == "refused"
    bench.serve("old-self")
    assert bench.both("sslmode=verify-ca&sslrootcert=@old-self.crt") == "refused"
    bench.serve("unnamed")
    assert bench.both("sslmode=require") == "encrypted"
    # psql would take the common name.
    assert bench.kratchet("sslmode=verify-full&sslrootcert=@right.crt") == "refused"


def test_a_renewed_root_certificate_needs_no_restart(bench: Bench) -> None:
    copy(bench.folder / "right.crt", bench.folder / "renewed.crt")
    url, variables = bench.given("sslmode=verify-full&sslrootcert=@renewed.crt", "either", NAME)
    replica = bench.deployed.api_only(DATABASE_URL=url, **variables)
    assert replica.is_ready()

    bench.serve("self")
    sessions = "pg_stat_activity where application_name = 'kratchet'"
    bench.deployed.postgres.rows(f"select pg_terminate_backend(pid) from {sessions}")
    poll(lambda: not replica.is_ready())
    copy(bench.folder / "self.crt", bench.folder / "renewed.crt")
    poll(replica.is_ready)
    replica.kill()


def test_the_variables_and_the_home_folder_count_and_the_url_wins(bench: Bench) -> None:
    assert bench.both("", PGSSLMODE="require", PGSSLROOTCERT="@wrong.crt") == "refused"
    assert bench.both("sslmode=require", PGSSLROOTCERT="@wrong.crt") == "refused"
    assert bench.both("sslmode=require&sslrootcert=", PGSSLROOTCERT="@wrong.crt") == "encrypted"
    assert bench.both("sslrootcert=@right.crt", PGSSLMODE="verify-full") == "encrypted"
    assert bench.both("sslmode=disable", PGSSLMODE="verify-full") == "plain"
    assert bench.both("", PGSSLMODE="verify_full") == "refused"
    assert bench.both("sslmod=verify-full") == "refused"
    assert bench.both("", "plain_only", PGREQUIRESSL="1") == "refused"
    assert bench.both("ssl=true", "plain_only") == "refused"
    for root, outcome in (("wrong.crt", "refused"), ("right.crt", "encrypted")):
        assert bench.both("sslmode=require", HOME=bench.home_with({"root.crt": root})) == outcome


def test_a_client_certificate_logs_in(bench: Bench) -> None:
    home = bench.home_with({"postgresql.crt": "client.crt", "postgresql.key": "client.key"})
    assert bench.both("sslcert=@client.crt&sslkey=@client.key", "client") == "encrypted"
    assert bench.both("", "client", PGSSLCERT="@client.crt", PGSSLKEY="@client.key") == "encrypted"
    assert bench.both("", "client", HOME=home) == "encrypted"
    assert bench.both("", "client") == "refused"


def test_system_cas_count_only_for_verify_full_with_no_other_ca(bench: Bench) -> None:
    def outcome(query: str) -> str:
        return bench.kratchet(query, SSL_CERT_FILE="@right.crt")

    assert outcome("sslrootcert=system") == outcome("sslmode=verify-full") == "encrypted"
    assert outcome("sslmode=verify-full&sslrootcert=@wrong.crt") == "refused"
    assert outcome("sslmode=verify-ca") == "refused"
    assert outcome("sslmode=require&sslrootcert=system") == "refused"


@pytest.mark.parametrize(
    "query",
    [
        "sslrootcert=@missing.crt",
        "host=one.test,two.test",
        "channel_binding=require",
        "sslcrl=@right.crt",
        "sslpassword=hunter2",
        "target_session_attrs=standby",
    ],
)
def test_a_safeguard_that_cannot_be_given_stops_start_up(bench: Bench, query: str) -> None:
    assert bench.kratchet(f"sslmode=require&{query}") == "refused"
    assert query.partition("=")[0] in bench.last_log and "hunter2" not in bench.last_log


@pytest.mark.parametrize("rest", ["hunter2", "hunter2ssl"])
def test_the_rest_of_an_unescaped_password_is_not_logged(bench: Bench, rest: str) -> None:
    bench.kratchet(f"sslmode=require&password=one&{rest}")
    assert "parameter 4" in bench.last_log and "hunter2" not in bench.last_log
