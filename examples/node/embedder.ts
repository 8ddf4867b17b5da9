// pgmind's default embedding model, with the same windows for long texts as in the Python client.
import { AutoModel, AutoTokenizer, Tensor } from "@huggingface/transformers";

export const MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2";

const REPOSITORY = "Xenova/all-MiniLM-L6-v2"; // the model's ONNX export
const REVISION = "751bff37182d3f1213fa05d7196b954e230abad9";
const START_TOKEN = 101;
const END_TOKEN = 102;
const WINDOW_LENGTH = 254; // tokens, without those two
const OVERLAP_LENGTH = Math.floor(WINDOW_LENGTH / 8);
const MAX_QUERY_WINDOWS = 4;

const tokenizer = await AutoTokenizer.from_pretrained(REPOSITORY, { revision: REVISION });
const model = await AutoModel.from_pretrained(REPOSITORY, { revision: REVISION, dtype: "fp32" });

/** Returns a unit vector for each window of a memory's text. */
export async function embedPassage(text: string): Promise<number[][]> {
  return Array.fromAsync(splitIntoWindows(text), embedWindow);
}

/** Returns the mean vector of at most MAX_QUERY_WINDOWS evenly spaced windows. pgmind normalizes it. */
export async function embedQuery(text: string): Promise<number[]> {
  const windows = splitIntoWindows(text);
  const count = Math.min(windows.length, MAX_QUERY_WINDOWS);
  const getWindow = (index: number) => windows[Math.floor((index * (windows.length - 1)) / Math.max(count - 1, 1))];
  const vectors = await Array.fromAsync({ length: count }, (_, index) => embedWindow(getWindow(index)));
  return vectors[0].map((_, dimension) => vectors.reduce((sum, vector) => sum + vector[dimension], 0) / count);
}

/** Returns the fewest overlapping windows of equal length that cover the text's tokens. */
function splitIntoWindows(text: string): number[][] {
  const tokens = tokenizer.encode(text, { add_special_tokens: false });
  if (tokens.length <= WINDOW_LENGTH) return [tokens];
  const totalStride = tokens.length - OVERLAP_LENGTH;
  const count = Math.ceil(totalStride / (WINDOW_LENGTH - OVERLAP_LENGTH));
  const getStart = (index: number) => Math.floor((index * totalStride) / count);
  return Array.from({ length: count }, (_, index) =>
    tokens.slice(getStart(index), getStart(index + 1) + OVERLAP_LENGTH),
  );
}

async function embedWindow(tokens: number[]): Promise<number[]> {
  const ids = BigInt64Array.from([START_TOKEN, ...tokens, END_TOKEN], BigInt);
  const createTensor = (values: BigInt64Array) => new Tensor("int64", values, [1, ids.length]);
  const output = await model({ input_ids: createTensor(ids), attention_mask: createTensor(ids.map(() => 1n)) });
  return output.last_hidden_state.mean(1).normalize(2, -1).tolist()[0];
}
