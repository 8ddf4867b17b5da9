"""Prints the node id of each skipped test in a JUnit report, except those that need a Citus cluster."""

import sys
from xml.etree import ElementTree

for case in ElementTree.parse(sys.argv[1]).iter("testcase"):
    skip = case.find("skipped")
    if (
        skip is not None
        and skip.get("type") != "pytest.xfail"
        and "PGMIND_TEST_CITUS" not in (skip.text or "")
    ):
        module, name = case.attrib["classname"], case.attrib["name"]
        # A module that skips as a whole has no classname.
        print(f"{module.replace('.', '/')}.py::{name}" if module else f"{name.replace('.', '/')}.py")
