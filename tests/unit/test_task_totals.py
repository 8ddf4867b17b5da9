from pgmind.client.task_totals import TaskTotals
from pgmind.results import Task


def test_counts_are_summed_and_a_later_success_clears_an_error():
    totals = TaskTotals()
    totals.add_tasks(
        [Task(None, "skipped", {"busy": True, "more": True}), Task("a", "decay", {"error": "x"})]
    )
    totals.add_tasks([Task("a", "classify", {"pairs": 32, "more": True}), Task("a", "decay", {"slept": 1})])
    totals.add_tasks([Task("a", "classify", {"pairs": 5}), Task("b", "classify", {"pairs": 0, "more": True})])
    assert totals.list_tasks() == [Task("a", "decay", {"slept": 1}), Task("a", "classify", {"pairs": 37})]
