"""Properties of the advice that pgmind gives."""

import re

from tests.support.manual import PAGES, ROOT


def test_nothing_advises_installing_pgmind_by_name():
    """That name on PyPI is not this project."""
    paths = [*PAGES, *ROOT.glob("python/**/*.py"), *ROOT.glob("sql/functions/**/*.sql")]
    advice = re.compile(r"""pip install (-\S+ )*['"]?pgmind\b""")
    assert [path for path in paths if advice.search(path.read_text("utf-8"))] == []
