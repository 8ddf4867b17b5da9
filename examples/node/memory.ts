// A small pgmind client that passes its own embeddings, so it needs no PL/Python in the database.
// Each call names the model, and pgmind refuses it if the database uses another.
import type { Pool } from "pg";

import { MODEL_NAME, embedPassage, embedQuery } from "./embedder.ts";

/** An item of pgmind.store_many, which may have any of its other keys. */
export type Item = { content: string; source: string; [key: string]: unknown };
export type Stored = { id: string; action: string }; // pg returns a bigint as a string
export type Hit = { id: string; content: string; provenance: string; score: number };

const SEARCH_ARGUMENTS = "$1, space => $2, model => $3, embedding => $4, question_embedding => $5";

export class Memory {
  readonly #pool: Pool;
  readonly #space: string;

  constructor(pool: Pool, space: string) {
    this.#pool = pool;
    this.#space = space;
  }

  async storeMany(items: Item[]): Promise<Stored[]> {
    const embedded = await Array.fromAsync(items, async (item) => ({
      ...item,
      embedding: await embedPassage(item.content),
    }));
    const { rows } = await this.#pool.query<Stored>(
      "select id, action from pgmind.store_many($1, space => $2, model => $3)",
      [JSON.stringify(embedded), this.#space, MODEL_NAME],
    );
    return rows;
  }

  async recall(query: string): Promise<Hit[]> {
    const { rows } = await this.#pool.query<Hit>(
      `select id, content, provenance, score from pgmind.recall(${SEARCH_ARGUMENTS})`,
      await this.#buildSearchValues(query),
    );
    return rows;
  }

  async buildContext(query: string): Promise<string> {
    const { rows } = await this.#pool.query<{ context: string }>(
      `select pgmind.build_context(${SEARCH_ARGUMENTS}) as context`,
      await this.#buildSearchValues(query),
    );
    return rows[0].context;
  }

  /** pgmind first searches for the question that ends a long prompt, so that question needs its own vector. */
  async #buildSearchValues(query: string): Promise<(string | null)[]> {
    const { rows } = await this.#pool.query<{ question: string | null }>(
      "select pgmind.extract_question($1) as question",
      [query],
    );
    const formatEmbedding = async (text: string | null) => (text ? JSON.stringify(await embedQuery(text)) : null);
    return [query, this.#space, MODEL_NAME, await formatEmbedding(query), await formatEmbedding(rows[0].question)];
  }
}
