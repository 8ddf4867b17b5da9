"""The benchmarks read the official file shapes, and score rankings as their protocols say."""

import json
from datetime import UTC, datetime

from benchmarks.datasets import public
from benchmarks.support import metrics


def locomo_sample():
    turns = [
        {"speaker": "Ann", "dia_id": "D1:1", "text": "Look!", "blip_caption": "a red kite"},
        {"speaker": "Bo", "dia_id": "D1:2", "text": "Thanks."},
        {"speaker": "Bo", "dia_id": "D1:3", "text": "Thanks."},
    ]
    return {
        "sample_id": "conv-1",
        "conversation": {"session_1": turns, "session_1_date_time": "1:56 pm on 8 May, 2023"},
        "observation": {"session_1_observation": {"Ann": [["Ann has a kite.", "D1:1"]]}},
        "qa": [
            {"question": "two ids in one string", "evidence": ["D1:1; D1:2"], "category": 1},
            {"question": "no such turn", "evidence": ["D9:9"], "category": 2},
            {"question": "adversarial", "evidence": ["D1:1"], "category": 5},
        ],
    }


def test_locomo_loads_from_its_official_format(tmp_path):
    (tmp_path / "locomo10.json").write_text(json.dumps([locomo_sample()]))
    (turns,), (facts,) = public.load_locomo(tmp_path), public.load_locomo(tmp_path, observations=True)

    assert turns.documents[0].content == "Ann: Look! [photo: a red kite]"
    (question,) = turns.questions
    assert question.gold == {"D1:1", "D1:2"}
    assert question.asked_at == datetime(2023, 5, 9, 13, 56, 2, tzinfo=UTC)
    assert turns.build_labeller()("Bo: Thanks.", "session_1", turns.documents[2].created_at) == {"D1:3"}
    assert [(fact.content, fact.thread) for fact in facts.documents] == [("Ann has a kite.", None)]
    assert facts.questions[0].gold == {"D1:1"}


def test_longmemeval_keeps_session_ids_from_the_product_and_scores_distinct_sessions(tmp_path):
    def build_session(text):
        return [{"role": role, "content": said} for role, said in [("user", text), ("assistant", "Noted")]]

    record = {
        "question_id": "q",
        "question_type": "knowledge-update",
        "question": "How many cats?",
        "question_date": "2023/12/21 (Thu) 21:31",
        "answer_session_ids": ["answer_new", "answer_old"],
        "haystack_session_ids": ["answer_new", "blank", "answer_old"],
        "haystack_dates": ["2023/09/01 (Fri) 10:00", "2023/10/01 (Sun) 10:00", "2023/08/01 (Tue) 10:00"],
        "haystack_sessions": [build_session("Two cats"), build_session(" "), build_session("One cat")],
    }
    (tmp_path / "longmemeval_s.json").write_text(json.dumps([record, record | {"question_id": "q_abs"}]))
    (corpus,) = public.load_longmemeval(tmp_path)
    assert [(d.content, d.thread) for d in corpus.documents] == [("Two cats", "0"), ("One cat", "2")]

    def build_answer(*labels):
        return metrics.Answer(corpus, corpus.questions[0], [frozenset([label]) for label in labels])

    old_first = build_answer("other", "answer_old", "answer_old", "answer_new")
    assert [metrics.any_at(k)(old_first) for k in (1, 2)] == [False, True]
    assert [metrics.all_at(k)(old_first) for k in (2, 3)] == [False, True]
    assert [metrics.recall_at(k)(old_first) for k in (1, 3, None)] == [0, 0.5, 1]
    assert not metrics.newer_first(old_first)
    assert not metrics.newer_first(build_answer())
    assert metrics.newer_first(build_answer("other", "answer_new"))
