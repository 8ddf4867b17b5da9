// pgmind from Node, on any Postgres that has it:
//   npm install && PGMIND_DSN="$(pgmind dsn)" node index.ts
import pg from "pg";

import { Memory } from "./memory.ts";

if (!process.env.PGMIND_DSN) throw new Error("Set PGMIND_DSN. `pgmind dsn` prints the embedded server's.");

const pool = new pg.Pool({ connectionString: process.env.PGMIND_DSN });
try {
  const memory = new Memory(pool, "node-example");
  const [stored] = await memory.storeMany([
    { content: "The client wants figures before conclusions", source: "kick-off call", discovered_on: "2026-08-01" },
  ]);
  console.log(`stored ${stored.id}: ${stored.action}`);

  for (const hit of await memory.recall("should the report open with the numbers?")) {
    console.log(hit.content, hit.provenance);
  }
} finally {
  await pool.end();
}
