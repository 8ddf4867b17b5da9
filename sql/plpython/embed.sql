-- Embeds text for the database, in one process for all connections, with the module that the Python client uses.
-- imports: fcntl numpy onnxruntime tokenizers

-- The program of the process pgmind-embedder.
create or replace function pgmind._get_embedder_source() returns text
language sql immutable as $body$ select $python$
-- include: python/pgmind/embedding/embedder.py

-- include: sql/plpython/model_process.py

def load_handler(location, name):
    use_one_heap()
    embedder = load(name, location)

    def embed_texts(request, check):
        texts, kind = request
        return [list(map(format_vector, windows)) for windows in embedder.embed_windows(texts, kind, check)]

    return embed_texts

ModelProcess(idle_seconds=3600).serve_requests(load_handler)
$python$ $body$;

-- A separate function, so that a connection executes the module once instead of on every call.
create or replace function pgmind._import_embedder_client() returns void
language plpython3u as $python$
-- include: sql/plpython/model_client.py

GD["pgmind.embedder"] = ModelClient, ModelError
$python$;

-- A row for each window of each text; a query has one. `item` counts from 1, and `part` from 0.
-- With `is_prefetch` it returns no row and doesn't wait: the next call with the same arguments collects the result.
create or replace function pgmind._run_embedder(
    texts text[], kind text, model text, location text, is_prefetch boolean default false
) returns table (item int, part int, embedding text)
language plpython3u stable rows 1 as $python$
batch_size = 128  # bounds the size of a message

if SD.get("arguments") != [location, model]:
    (row,) = plpy.execute("select pgmind._import_embedder_client(), pgmind._get_embedder_source() as source")
    client_class, SD["error_class"] = GD.pop("pgmind.embedder")
    SD["client"] = client_class("pgmind-embedder", row["source"], [location, model], plpy.prepare("select").execute)
    SD["arguments"] = [location, model]

if is_prefetch:
    SD["client"].prefetch_response((texts[:batch_size], kind))
    return []

vectors = []
try:
    for start in range(0, len(texts), batch_size):
        vectors += SD["client"].fetch_response((texts[start : start + batch_size], kind))
except SD["error_class"] as error:
    plpy.error(
        f"cannot load the model {model} from {location}: {error}",
        sqlstate="PM007",
        hint="Run `pgmind fetch-model DIRECTORY [--model NAME]` on a directory that the server's user can read.",
    )
return [
    (item, part, vector) for item, windows in enumerate(vectors, start=1) for part, vector in enumerate(windows)
]
$python$;
