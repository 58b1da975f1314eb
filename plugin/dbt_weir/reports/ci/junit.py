"""JUnit's XML: a suite for each check, and a case for each finding."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dbt_weir.checks.findings import CheckStatus, Status
from dbt_weir.reports.ci.sheet import Entry, Sheet
from dbt_weir.reports.terminal import safe

# XML cannot hold these two characters. `safe` has already escaped the control characters.
_NOT_XML = re.compile("[\ufffe\uffff]")
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(sheet: Sheet) -> bytes:
    root = Element("testsuites", name=safe(f"weir {sheet.command} of {sheet.project}"))
    for check in dict.fromkeys([*sheet.checks, *(each.finding.check for each in sheet.entries)]):
        suite = SubElement(root, "testsuite", name=check)
        suite.extend([_case(each) for each in sheet.entries if each.finding.check == check])
        if len(suite) == 0:
            case = SubElement(suite, "testcase", classname=check, name=check)
            if sheet.checks[check] is CheckStatus.NOT_RUN:
                SubElement(case, "skipped", message="not run")
            elif sheet.checks[check] is not CheckStatus.PASS:
                SubElement(case, "skipped", message="its findings are all in the base")
        _count(suite)
    _count(root)
    indent(root)
    return _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode", xml_declaration=False)).encode() + b"\n"


def _case(entry: Entry) -> Element:
    finding = entry.finding
    # CI follows a case from run to run by its name, and merges those of one name.
    name = safe(f"{entry.subject or 'the project'} [{finding.fingerprint}]")
    case = Element("testcase", classname=finding.rule, name=name, file=safe(entry.path), line=str(finding.line or 1))
    if finding.blocking:
        tag = "failure" if finding.status is Status.FAIL else "error"
        SubElement(case, tag, message=entry.message, type=finding.rule).text = entry.text
        return case
    # JUnit has no status for a warning, and a finding must not show as a pass.
    SubElement(case, "skipped", message=f"{finding.status.value}: {entry.message}")
    SubElement(case, "system-out").text = entry.text
    return case


def _count(element: Element) -> None:
    for name, tag in _COUNTS.items():
        element.set(name, str(len(element.findall(f".//{tag}"))))
