-- Runs the update classifier for the database, in one process for all connections, with the Python client's module.
-- imports: fcntl numpy onnxruntime tokenizers

-- The program of the process pgmind-classifier.
create or replace function pgmind._get_classifier_source() returns text
language sql immutable as $body$ select $python$
-- include: python/pgmind/embedding/update_classifier.py

-- include: sql/plpython/model_process.py

def load_handler(location):
    lower_cpu_priority()  # classification is background work
    classifier = load_classifier(location)
    return lambda pairs, check: (classifier.score_pairs(pairs, check), classifier.threshold)

ModelProcess(idle_seconds=30).serve_requests(load_handler)
$python$ $body$;

-- `pairs` has the rows of _list_pending_pairs, and `items` is the argument of _record_classifications.
create or replace function pgmind._run_classifier(pairs jsonb, location text, out items jsonb, out threshold float8)
language plpython3u as $python$
-- include: sql/plpython/model_client.py

import json

source = plpy.execute("select pgmind._get_classifier_source() as source")[0]["source"]
client = ModelClient("pgmind-classifier", source, [location], plpy.prepare("select").execute)
rows = json.loads(pairs)
fields = ("predecessor_content", "predecessor_tags", "successor_content", "successor_tags")
try:
    probabilities, min_probability = client.fetch_response(tuple([row[field] for field in fields] for row in rows))
except ModelError as error:
    plpy.error(
        f"cannot load the update classifier from {location}: {error}",
        sqlstate="PM007",
        hint="Write it with `pgmind fetch-classifier DIRECTORY`, where the server's user can read it.",
    )
client.disconnect()
results = [
    {"predecessor_id": row["predecessor_id"], "successor_id": row["successor_id"], "probability": probability}
    for row, probability in zip(rows, probabilities)
]
return json.dumps(results), min_probability
$python$;
