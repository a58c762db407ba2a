"""An edit whose run is killed, and which is then taken back. These are the faults that `make simulate` has found."""

import pytest
from support.etcd_model import REFUSED
from support.simulation.faults import Fault
from support.simulation.invariants import check_converged
from support.simulation.program import Layout
from support.simulation.schedule import Story, simulating

from kubewright.model.errors import Unreachable
from kubewright.providers.runtime.session import Session
from kubewright.remote.etcd import Member

ONE, THREE, APART = Layout("a", "b"), Layout("abc"), Layout("a", etcd="e")


@pytest.fixture(autouse=True)
def _simulating():
    with simulating():
        yield


def killed(before, edit, when):
    """At the first script after which `when` holds of the site. The edit is then taken back."""
    story = Story.of(before)
    story.edit(edit)
    assert not story.up(Fault("kill", when))
    story.edit(before)
    return story


def is_whole(story):
    check_converged(story.site, story.state, story.layout, "")


def votes(name):
    return lambda site: name in site.voters


def is_listed(name):
    return lambda site: name in site.members


def repointed(name):
    return lambda site: f"repoint {name}" in site.events


def has_kubelet(name):
    return lambda site: "kubelet" in site.machines[name].running


@pytest.mark.parametrize(
    ("before", "edit", "when"),
    [
        (ONE, Layout("ac", "b"), votes("c")),
        (THREE, Layout("abcd"), votes("d")),
        (ONE, Layout("acd", "b"), votes("d")),
        (ONE, Layout("ac", "b"), is_listed("c")),
        (ONE, Layout("c", "b"), votes("c")),
        (APART, Layout("a", etcd="ef"), votes("f")),
        (APART, Layout("a", etcd="ef"), is_listed("f")),
        (THREE, Layout("abc", etcd="efg"), votes("g")),
        (ONE, Layout("a", "bc"), has_kubelet("c")),
    ],
    ids=["second", "fourth", "two", "learner", "replacement", "own host", "its learner", "move", "worker"],
)
@pytest.mark.parametrize("refresh", [False, True])
def test_a_host_that_was_added_leaves_etcd_and_the_api_before_its_reset(before, edit, when, refresh):
    story = killed(before, edit, when)
    assert story.up(refresh=refresh), story.said
    is_whole(story)


@pytest.mark.parametrize(
    ("before", "edit", "refusal"),
    [
        (ONE, Layout("c", "b"), "it votes in etcd, and a's API server uses none"),
        (THREE, Layout("abc", etcd="efg"), "it votes in etcd, and a's API server uses none"),
        (APART, Layout("a", etcd="f"), "it votes in etcd, and a's API server uses none"),
    ],
    ids=["replacement", "move", "own host"],
)
def test_one_that_an_api_server_depends_on_stays_until_a_refresh(before, edit, refusal):
    story = killed(before, edit, repointed("a"))
    voters = story.site.voters
    assert not story.up() and refusal in story.said and story.site.voters == voters
    assert story.up(refresh=True), story.said
    is_whole(story)


def test_none_is_taken_out_while_another_is_down():
    story = killed(THREE, Layout("abcd"), votes("d"))
    assert not story.up(Fault("partition", 0, "b")) and "it votes in etcd, and b is down" in story.said
    assert story.site.voters == {*"abcd"}


@pytest.mark.parametrize("down", "cd")
def test_of_two_unknown_members_the_one_that_is_down_goes_first(down):
    story = killed(ONE, Layout("acd", "b"), votes("d"))
    assert story.up(Fault("partition", 0, down), refresh=True), story.said
    is_whole(story)


@pytest.mark.parametrize("when", [is_listed("b"), votes("b"), lambda site: site.is_ready("b")])
def test_a_refresh_finds_what_a_promotion_left_on_a_worker(when):
    story = killed(ONE, Layout("ab"), when)
    assert story.up(refresh=True), story.said
    is_whole(story)


def test_what_no_preview_has_named_stays_on_a_worker():
    story = killed(ONE, Layout("ab"), lambda site: site.is_ready("b"))
    story.edit(Layout("a", "b", release=1))
    assert story.up() and "'pulumi up --refresh' removes them" in story.said
    assert story.site.machines["b"].has_copies


def test_a_demotion_that_failed_is_finished_without_a_refresh():
    story = Story.of(Layout("ab", "c"))
    story.edit(Layout("a", "bc"))
    assert not story.up(Fault("no SSH", lambda site: "delete etcd on b" in site.events, "b"))
    story.converge(refresh=False)
    assert not story.counts["second runs that a warning asked for"]


MOVED = Layout("a", "b", moved="a")


def test_an_only_members_new_address_can_be_taken_back():
    story = killed(ONE, MOVED, lambda site: "update a" in site.events)
    assert story.up(refresh=True), story.said
    is_whole(story)


def test_an_only_member_does_not_go_back_to_an_address_that_its_host_has_lost():
    story = Story.of(ONE)
    story.edit(MOVED)
    story.site.machines["a"].addresses = {MOVED.address("a")}
    assert not story.up(Fault("failed step", lambda site: "start a" in site.events))
    assert story.site.has_quorum


def test_a_restore_is_not_the_first_advice_where_the_data_has_moved():
    story = killed(ONE, Layout("a", "b", "e"), lambda site: "a" not in site.members)
    assert not story.up(refresh=True)
    assert story.said.index("put that edit back") < story.said.index("kubewright restore")


def test_a_host_that_missed_the_start_of_a_change_refuses_the_state_from_before_it():
    story = Story.of(APART)
    old = story.state.copy()
    story.edit(Layout("ab", etcd="e"))
    machine = story.site.machines["e"]
    mark = machine.swap_generation
    machine.swap_generation = lambda *words: mark(*words) if "b" in story.site.nodes else REFUSED
    assert story.up()
    story.state = old
    story.edit(Layout("a", etcd="e", flag=True))
    assert not story.up(Fault("no SSH", 0, "a")) and "out of date" in story.said


def test_a_destroy_that_has_checked_the_programs_resources_is_not_taken_for_an_up(monkeypatch):
    story, begin = Story.of(THREE), Session.__init__

    def checked(session, *arguments):
        begin(session, *arguments)
        session.is_up = True

    monkeypatch.setattr(Session, "__init__", checked)
    assert story.up(destroy=True), story.said


def test_a_destroy_asks_neither_etcd_nor_the_api():
    story = killed(THREE, Layout("abcd"), votes("d"))
    assert not story.up(Fault("partition", 0, "b"), Fault("partition", 0, "c"))
    assert story.up(refresh=True, destroy=True), story.said
    assert not story.state.resources and not any(machine.held for machine in story.site.machines.values())


@pytest.mark.parametrize(
    ("before", "after", "leaving"),
    [
        (ONE, Layout("a"), "b"),
        (THREE, Layout("ab"), "c"),
        (Layout("a", etcd="efg"), Layout("a", etcd="ef"), "g"),
    ],
    ids=["worker", "master", "own host"],
)
def test_the_reset_of_a_host_that_has_left_needs_neither_the_api_nor_a_quorum(before, after, leaving):
    story = Story.of(before)
    story.edit(after)

    def has_left(_):
        held = story.state.resources
        return ("membership", f"c/{leaving}") not in held and leaving not in held["guard", "c"].inputs["connections"]

    assert not story.up(Fault("kill", has_left)) and story.site.machines[leaving].held
    assert story.up(*(Fault("host down", 0, name) for name in after.hosts)), story.said
    assert not story.site.machines[leaving].held


def test_a_node_that_state_lacks_is_deleted_also_if_the_api_went_away_half_way():
    story = killed(ONE, Layout("a", "bc"), has_kubelet("c"))
    story.site.register()
    assert not story.up(Fault("host down", lambda site: not has_kubelet("c")(site), "a"))
    assert not story.up() and "c" in story.site.nodes
    story.converge(refresh=False)


def test_a_voter_is_not_reset_while_no_member_has_a_quorum():
    story = killed(ONE, Layout("ac", "b"), votes("c"))
    assert not story.up(Fault("partition", 0, "a")) and "no member has a quorum" in story.said


def test_a_host_that_answers_is_not_offered_for_abandoning_when_another_drops_out():
    story = killed(THREE, Layout("abcd"), votes("d"))
    answer = story.site.etcdctl

    def etcdctl(name, arguments):
        if "list" in arguments:
            raise Unreachable(name, "list etcd's members", "no route", "look")
        return answer(name, arguments)

    story.site.etcdctl = etcdctl
    assert not story.up() and "no route" in story.said
    assert "ABANDON=d" not in story.said


def test_a_master_on_which_the_first_run_failed_before_any_change_can_be_removed():
    story = Story(Layout("ab"))
    story.site.machines["b"].observe_part = lambda _: REFUSED
    assert not story.up()
    story.edit(Layout("a"))
    story.converge(refresh=False)


def test_an_upgrade_waits_for_the_repair_of_an_only_member_that_has_lost_its_address():
    story = Story.of(ONE)
    story.edit(MOVED)
    story.site.machines["a"].addresses = {MOVED.address("a")}
    story.site.power_off("a")
    story.site.power_on("a")
    story.edit(Layout("a", "b", moved="a", release=1))
    assert not story.up(refresh=True) and "put the old versions back" in story.said
    story.edit(MOVED)
    story.converge(refresh=True)


def test_a_member_that_serves_without_a_login_stays_while_the_quorum_needs_it():
    story = Story.of(Layout("a", "b", "efg"))
    story.edit(Layout("a", "b", "eg"))
    assert not story.up(Fault("partition", 0, "e"), Fault("no SSH", 0, "f"))
    assert story.site.has_quorum and "to remove f could cost the quorum while e is down" in story.said


def test_a_master_that_joins_etcd_again_does_not_go_back_to_having_none():
    story = Story.of(ONE)
    story.edit(Layout("a", "b", "e"))
    assert story.up()
    story.edit(ONE)
    assert not story.up(Fault("kill", votes("a")))
    assert not story.up(Fault("partition", 0, "a"), refresh=True)
    assert not story.site.violation and "etcd" in story.site.machines["a"].enabled


def test_a_removal_is_not_tried_again_once_another_member_is_down(monkeypatch):
    story, change = Story.of(THREE), Member.change
    story.edit(Layout("ab"))

    async def as_a_is_cut_off(member, verb, *arguments):
        monkeypatch.setattr(Member, "change", change)
        story.site.partitioned.add("a")
        story.site.settle()
        return "Error: request timed out"

    monkeypatch.setattr(Member, "change", as_a_is_cut_off)
    assert not story.up()
    assert story.site.has_quorum and "to remove c could cost the quorum while a is down" in story.said
