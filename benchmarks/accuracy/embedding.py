"""The default model's int8 graph beside its published float32 one: fidelity, LoCoMo recall and CPU time."""

import time

import numpy as np
import onnxruntime

from benchmarks.datasets.public import load_locomo
from benchmarks.support.common import build_parser, print_table, track_progress
from pgmind.embedding import embedder, models
from pgmind.embedding.convert import minilm


def main() -> None:
    corpora = list(load_locomo(build_parser(__doc__).parse_args().data))
    int8 = embedder.load(models.DEFAULT, models.fetch(models.DEFAULT))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    published = onnxruntime.InferenceSession(minilm.download_file("onnx/model.onnx"), options)

    def embed_float32(text: str) -> embedder.Vectors:
        ids = np.array(int8._split_into_windows(text, "passage")[:1])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return embedder._normalize(published.run(None, inputs)[0][0].mean(axis=0))

    def embed_quantized(text: str) -> embedder.Vectors:
        return np.asarray(int8.embed([text])[0])

    texts = sorted(
        {document.content for corpus in corpora for document in corpus.documents}
        | {question.text for corpus in corpora for question in corpus.questions}
    )
    rows, vectors = [], {}
    for name, embed in {"float32": embed_float32, "int8": embed_quantized}.items():
        start = time.process_time()
        vectors[name] = found = {text: embed(text) for text in track_progress(texts, name)}
        milliseconds = (time.process_time() - start) * 1000 / len(texts)
        recalls = []
        for corpus in corpora:
            matrix = np.stack([found[document.content] for document in corpus.documents])
            for question in corpus.questions:
                best = [corpus.documents[i].labels for i in np.argsort(-(matrix @ found[question.text]))[:10]]
                recalls.append(
                    [len(question.gold & set().union(*best[:k])) / len(question.gold) for k in (5, 10)]
                )
        cosines = [found[text] @ vectors["float32"][text] for text in texts]
        fidelity = [f"{np.mean(cosines):.4f}", f"{min(cosines):.4f}"]
        rows.append([name, milliseconds, *fidelity, *(100 * np.mean(recalls, axis=0))])
    header = ["weights", "CPU ms a text", "mean cosine to float32", "least", "recall@5", "recall@10"]
    print_table("Embedding LoCoMo, and recall by cosine alone", header, rows)


if __name__ == "__main__":
    main()
