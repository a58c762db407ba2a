from conformance import report


def ginkgo(**states):
    specs = [
        {"ContainerHierarchyTexts": ["[sig]"], "LeafNodeText": name, "LeafNodeType": "It", "State": state}
        for name, state in states.items()
    ]
    return [{"SpecReports": [*specs, {"LeafNodeType": "SynchronizedBeforeSuite", "State": "passed"}]}]


def test_a_test_that_did_not_pass_has_failed_unless_a_lack_is_stated():
    names = report.chosen(ginkgo(a="passed", b="passed", c="passed", d="passed", e="passed", other="skipped"))
    found = report.summary(names, ginkgo(a="passed", b="failed", c="skipped", d="skipped"), {"[sig] d": "no GPU"})
    assert (found["passed"], found["notRun"]) == (["[sig] a"], ["[sig] d"])
    assert found["failed"] == ["[sig] b", "[sig] c", "[sig] e"]
    assert found["reasons"]["[sig] d"] == "no GPU"
