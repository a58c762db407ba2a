"""Any text key can be a secret or an unknown output. `SECRETS_SEED` chooses other values."""

import contextlib
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.assets import fill
from support.every_key import NOT_FOR_ETCD, Values, changed, configs, leaves
from support.mocked import UNKNOWN, is_secret, load, revealed, sdks

from kubewright.components.inputs import ClusterInputs
from kubewright.config.marks import Secret
from kubewright.config.reading.shapes import keys_of
from kubewright.config.schema.cluster import ClusterConfig
from kubewright.model.errors import InputError
from kubewright.providers.resources.preflight import refusals
from kubewright.providers.runtime import lifecycle

pytestmark = pytest.mark.slow
SEED = int(os.environ.get("SECRETS_SEED", "1"))
# With the marks that outputs resolve to, which is much faster. test_secret_previews.py gives each key an output.
PROGRAM = b"""
import json, os, pathlib, pulumi
from kubewright.components import Cluster
from kubewright.config.marks import Secret, Unknown

def output(value):
    if "secure" in value:
        return Secret(value["secure"])
    return Unknown() if "unknown" in value else value

for name, config in json.loads(pathlib.Path(os.environ["CONFIGS"]).read_text(), object_hook=output).items():
    cluster = Cluster(name, config)
    pulumi.CustomResource("a:b:Outputs", name, {"endpoint": cluster.endpoint, "nodes": cluster.nodes})
"""


def cases(seed, folder):
    """Each config, with each of its values. Nodes' keys are the same, so one of each is enough."""
    seen = set()
    for number, config in enumerate(configs(seed, folder)):
        for path, value in leaves(config):
            shape = (number, *("nodes" if key in ("masters", "workers") and "ssh" in path else key for key in path))
            if shape not in seen and path[:2] != ("masters", 1):
                seen.add(shape)
                yield config, path, value


def declared(folder, named, *, preview=False):
    """Each cluster's resources' inputs, by type and name. In batches, since the SDK slows down as a program grows."""
    fill(folder, {"__main__.py": PROGRAM})
    names, resources = list(named), []

    def batch(start):
        file = folder / f"batch-{start}.json"
        file.write_text(json.dumps({name: named[name] for name in names[start : start + 10]}))
        graph = load(folder, preview=preview, env={"CONFIGS": file.name})
        assert graph.error == ""
        resources.extend(graph.resources.values())

    sdks()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(batch, range(0, len(names), 10)))
    found = {name: {} for name in named}
    for one in resources:
        if (cluster := one["name"].replace("-", "/").partition("/")[0]) in found:
            found[cluster][one["type"], one["name"].removeprefix(cluster)] = one.get("object", {})
    return found


def in_clear(value):
    if isinstance(value, dict):
        return "secret" if is_secret(value) else {key: in_clear(item) for key, item in value.items()}
    return [in_clear(item) for item in value] if isinstance(value, list) else value


def shown(value, text):
    return [fragment for fragment in value.fragments if fragment in text]


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """For each value: where it is, and the resources with it in clear and with it as a secret."""
    folder = tmp_path_factory.mktemp("secrets")
    found = list(cases(SEED, folder))
    named = {f"c{n}": changed(one, {path}, lambda text: {"secure": text}) for n, (one, path, _) in enumerate(found)}
    plain = {id(config): changed(config, (), None) for config, _, _ in found}
    made = declared(folder, named | {f"p{key}": config for key, config in plain.items()})
    return [(path, value, made[f"p{id(config)}"], made[f"c{n}"]) for n, (config, path, value) in enumerate(found)]


def text_keys(section, above=()):
    for key, shape in keys_of(section).items():
        inner = shape.item or shape.entry or shape
        inner = inner.item or inner
        if shape.inner_section:
            yield from text_keys(shape.inner_section, (*above, key))
        elif (inner.text or inner.free) and not inner.is_choice and key not in section.plain_keys:
            yield (*above, key)


def test_every_text_key_is_tried(tmp_path):
    tried = [path for config in configs(SEED, tmp_path) for path, _ in leaves(config)]

    def is_within(key, path):
        rest = iter(path)
        return key[0] == path[0] and all(part in rest for part in key)

    # A version is one of a few public words, like a choice.
    keys = [key for key in text_keys(ClusterConfig) if key[0] != "versions"]
    keys = [key for key in keys if key[0] != "etcd" or key[1] not in NOT_FOR_ETCD]
    assert len(keys) > 100 and [key for key in keys if not any(is_within(key, path) for path in tried)] == []


def test_no_fragment_is_in_any_plain_input(rendered):
    assert [path for path, value, _, hidden in rendered if shown(value, json.dumps(in_clear([*hidden.values()])))] == []
    assert sum(bool(shown(value, json.dumps(in_clear([*plain.values()])))) for _, value, plain, _ in rendered) > 60


def test_a_secret_gives_the_files_that_it_gives_in_clear(rendered):
    def files(resources):
        return {key: revealed(inputs).get("hosts") for key, inputs in resources.items() if "Pool" not in key[0]}

    assert [path for path, _, plain, hidden in rendered if files(plain) != files(hidden)] == []


@pytest.mark.parametrize(
    ("key", "files"),
    [
        (("overrides", "containerd"), ["/etc/containerd/config.toml"]),
        (("extraArgs", "kubelet"), ["/etc/systemd/system/kubelet.service"]),
        (("timeServers",), ["/etc/kubewright/time-servers"]),
        (("ssh", "password"), []),
    ],
)
def test_only_the_files_that_hold_it_are_hidden(rendered, key, files):
    hidden = next(hidden for path, _, _, hidden in rendered if path[: len(key)] == key)
    state = hidden["pulumi-python:dynamic/kubewright:Node", "/w1"]["hosts"]["w1"]
    assert [path for path, text in state["files"].items() if is_secret(text)] == files


def test_no_fragment_is_in_what_the_provider_says_of_a_change(rendered, tmp_path):
    """`plan` is made of the plain inputs, and of these."""
    others = configs(SEED + 1, tmp_path)
    before = declared(tmp_path, {f"o{n}": changed(config, (), None) for n, config in enumerate(others)})
    for path, value, _, hidden in rendered:
        for old in before.values():
            for key in hidden.keys() & old.keys():
                for olds, news in ((old[key], hidden[key]), (hidden[key], old[key])):
                    olds, news = revealed(olds), revealed(news)
                    said = [
                        *(one.path for one in lifecycle.changes(olds, news)),
                        *(refusals(olds, news) if "fixed" in news else ()),
                    ]
                    assert not shown(value, "\n".join(said)), (path, key)


def test_no_fragment_is_in_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBEWRIGHT_CACHE", str(tmp_path / "cache"))
    values, refused = Values(SEED + 2, tmp_path), 0
    for config, path, good in cases(SEED, tmp_path):
        forms = (values.odd(), values.text(), values.text("/{}/../{}"), values.address("10.{}.0.1/8"))
        for bad in forms:
            with contextlib.suppress(StopIteration), pytest.raises((InputError, StopIteration)) as caught:
                ClusterInputs.of_cluster("c", changed(config, {path}, lambda _, bad=bad: Secret(str(bad))), [])
                raise StopIteration
            refused += caught.type is InputError
            assert not shown(bad, str(caught.value)) + shown(good, str(caught.value)), path
        values = Values(values.text(), tmp_path)
    assert refused > 200


def test_an_unknown_value_leaves_the_provider_known(tmp_path):
    """One value under each key at the top. test_secret_previews.py has them all at once."""
    found = [*{(id(config), path[0]): (config, path, value) for config, path, value in cases(SEED, tmp_path)}.values()]
    named = {f"c{n}": changed(one, {path}, lambda _: {"unknown": 1}) for n, (one, path, _) in enumerate(found)}
    made = declared(tmp_path, named, preview=True)
    for (_, path, _), resources in zip(found, made.values(), strict=True):
        assert UNKNOWN not in json.dumps(resources["pulumi:providers:pulumi-python", ""]), path
    mirror = next(f"c{n}" for n, (_, path, _) in enumerate(found) if path[-2:] == ("mirrors", 0))
    files = made[mirror]["pulumi-python:dynamic/kubewright:Node", "/w1"]["hosts"]["w1"]["files"]
    assert [name.rpartition("/")[2] for name, text in files.items() if text == UNKNOWN] == ["hosts.toml"]
